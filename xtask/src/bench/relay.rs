//! A TCP relay that counts what the server sends, and cuts idle connections as a load balancer does.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};

/// As in OpenShift's sample configuration of HAProxy.
pub const IDLE_LIMIT: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Counts {
    bytes: AtomicUsize,
    cuts: AtomicUsize,
}

pub struct Relay {
    pub url: String,
    counts: Arc<Counts>,
    task: JoinHandle<()>,
}

async fn carry(mut client: TcpStream, server: String, counts: Arc<Counts>) -> Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut up, mut down) = (vec![0; 1 << 14], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            read = client.read(&mut up) => match read? {
                0 => return Ok(()),
                length => server.write_all(&up[..length]).await?,
            },
            read = server.read(&mut down) => match read? {
                0 => return Ok(()),
                length => {
                    counts.bytes.fetch_add(length, Relaxed);
                    client.write_all(&down[..length]).await?;
                }
            },
            () = tokio::time::sleep(IDLE_LIMIT) => {
                counts.cuts.fetch_add(1, Relaxed);
                return Ok(());
            }
        }
    }
}

impl Relay {
    /// To a host and port.
    pub async fn start(server: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("https://{}", listener.local_addr()?);
        let counts = Arc::<Counts>::default();
        let (server, shared) = (server.to_owned(), counts.clone());
        let task = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, server.clone(), shared.clone()));
            }
        });
        Ok(Self { url, counts, task })
    }

    /// From the server so far, with those of TLS.
    pub fn bytes(&self) -> usize {
        self.counts.bytes.load(Relaxed)
    }

    pub fn cuts(&self) -> usize {
        self.counts.cuts.load(Relaxed)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}
