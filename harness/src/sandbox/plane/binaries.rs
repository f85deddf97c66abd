//! The control-plane programs: downloaded once, checked, and cached.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig};
use sha2::{Digest, Sha256};

use super::archive;
use crate::model::{Version, backoff::Backoff};

/// A conda-forge package for linux-64.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    file: &'static str,
    sha256: &'static str,
    programs: &'static [&'static str],
}

/// How long a download may go without connecting, or without any data.
const DOWNLOAD_STALL_TIMEOUT: Duration = Duration::from_secs(120);

/// The programs that are taken from a Kubernetes package.
const SERVERS: &[&str] = &["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// The package of etcd, for every release.
pub const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    programs: &["etcd"],
};

/// A Kubernetes package.
const fn servers(file: &'static str, sha256: &'static str) -> Package {
    Package { file, sha256, programs: SERVERS }
}

/// The package of each Kubernetes minor that the sandbox can run.
const KUBERNETES: [Package; 4] = [
    servers(
        "kubernetes-server-1.31.4-h6d84b8b_0.conda",
        "ff4ff75dcfa1b8642d89129c31eca5b10898364553d1e4a8815766a5e8a636f8",
    ),
    servers(
        "kubernetes-server-1.32.3-h6d84b8b_0.conda",
        "2eef4c59ad4505b7b42c3e5aff72bb62fffa1d1c58f8ed8c90a339ff5f58cf6d",
    ),
    servers(
        "kubernetes-server-1.33.4-hc050d84_0.conda",
        "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
    ),
    servers(
        "kubernetes-server-1.34.3-h6950dcc_0.conda",
        "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    ),
];

impl Package {
    /// The servers of an OpenShift release or a Kubernetes minor, if the sandbox has them.
    pub fn for_release(release: &Version) -> Option<Self> {
        let ships = |package: &Self| {
            package
                .version()
                .parse::<Version>()
                .is_ok_and(|v| v.minor() == release.kubernetes_minor())
        };
        KUBERNETES.into_iter().find(ships).filter(|_| matches!(release.major(), 1 | 4))
    }

    /// The file's name without its extension, which also names its folder in the cache.
    fn stem(&self) -> &'static str {
        self.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2")
    }

    /// Whether a folder holds all of the package's programs.
    fn is_in(&self, folder: &Path) -> bool {
        self.programs.iter().all(|name| folder.join(name).is_file())
    }

    /// The version of the programs.
    pub fn version(&self) -> &'static str {
        self.file.rsplit('-').nth(1).unwrap_or_default()
    }
}

/// Where the programs come from.
#[derive(Clone, Debug)]
pub struct Binaries {
    /// Used as it is, in place of downloads: `etcd`, and a subfolder such as `1.32` for each minor.
    pub folder: Option<PathBuf>,
    /// A copy of the conda-forge channel.
    pub mirror: Option<String>,
    pub cache: PathBuf,
    pub progress: MultiProgress,
}

impl Binaries {
    /// The places that the environment names, or else the usual ones.
    pub fn of_environment() -> Self {
        let set = |key| std::env::var(key).ok().filter(|value| !value.is_empty());
        Self {
            folder: set("UPLEVEL_BINARIES").map(PathBuf::from),
            mirror: set("UPLEVEL_MIRROR"),
            cache: Self::default_cache(),
            progress: MultiProgress::new(),
        }
    }

    /// The folder that downloads are kept in.
    pub fn default_cache() -> PathBuf {
        let chosen = std::env::var_os("UPLEVEL_CACHE").filter(|path| !path.is_empty());
        chosen
            .map(PathBuf::from)
            .unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("uplevel"))
    }

    /// Finds a package's programs in the user's own folder.
    pub fn local(folder: &Path, package: Package) -> Result<PathBuf> {
        let version = package.version();
        let minor = version.rsplit_once('.').map_or(version, |(minor, _)| minor);
        let places = if package.programs == SERVERS { vec![minor, version] } else { vec![""] };
        let candidates =
            places.iter().flat_map(|place| [folder.join(place), folder.join(place).join("bin")]);
        let found = candidates.clone().find(|place| package.is_in(place));
        let wanted = folder.join(places[0]);
        let found = found.with_context(|| {
            format!("{} lacks {}; put them there", wanted.display(), package.programs.join(", "))
        })?;
        Ok(std::path::absolute(found)?)
    }

    /// Whether there are downloads for this machine.
    pub fn check_platform() -> Result<()> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "the sandbox's downloads are for Linux on x86-64; here, give it binaries with --set binaries=DIR"
        );
        Ok(())
    }

    /// Says what there is already, or what stands in the way. It downloads nothing.
    pub fn examine(&self) -> Result<String> {
        let servers = |there: &dyn Fn(Package) -> bool| {
            let versions: Vec<_> =
                KUBERNETES.iter().filter(|one| there(**one)).map(Package::version).collect();
            Some(versions.join(", ")).filter(|list| !list.is_empty())
        };
        if let Some(folder) = &self.folder {
            let found = servers(&|package| Self::local(folder, package).is_ok());
            Self::local(folder, ETCD)?;
            let found = found.with_context(|| {
                format!(
                    "{} lacks the Kubernetes servers; put them in a subfolder such as 1.32",
                    folder.display()
                )
            })?;
            return Ok(format!("etcd, and Kubernetes {found}, in {}", folder.display()));
        }
        Self::check_platform()?;
        let nearest = std::path::absolute(&self.cache)?
            .ancestors()
            .find(|path| path.exists())
            .map(tempfile::tempfile_in);
        nearest.transpose().with_context(|| self.unwritable())?;
        let found = servers(&|package| package.is_in(&self.cache.join(package.stem())));
        Ok(format!(
            "{} in {}; a run downloads what it lacks",
            found.map_or("nothing yet".into(), |found| format!("Kubernetes {found}")),
            self.cache.display()
        ))
    }

    /// The message for a cache that cannot be written to.
    fn unwritable(&self) -> String {
        format!("cannot write to {}; set UPLEVEL_CACHE to another folder", self.cache.display())
    }

    /// The folder that holds a package's programs.
    pub async fn fetch(&self, package: Package) -> Result<PathBuf> {
        if let Some(folder) = &self.folder {
            return Self::local(folder, package);
        }
        let target = std::path::absolute(&self.cache)?.join(package.stem());
        let whole = || package.is_in(&target);
        if whole() {
            return Ok(target);
        }
        let unwritable = || self.unwritable();
        fs::create_dir_all(&self.cache).with_context(unwritable)?;
        // Of two runs that start at once, the second waits here and then finds the work done.
        let lock = File::create(self.cache.join(format!("{}.lock", package.file)))
            .with_context(unwritable)?;
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        if whole() {
            return Ok(target);
        }
        let staging = Staging::new(self.cache.join(format!("{}.partial", package.file)))
            .with_context(unwritable)?;
        let archive = staging.0.join(package.file);
        self.download(package, &archive).await?;
        let destination = target.clone();
        let unpack = move || -> Result<()> {
            let kept = staging.0.join("kept");
            fs::create_dir(&kept)?;
            archive::extract_programs(&archive, package.programs, &kept)?;
            fs::remove_dir_all(&destination).ok();
            Ok(fs::rename(kept, destination)?)
        };
        tokio::task::spawn_blocking(unpack)
            .await?
            .with_context(|| format!("cannot unpack {}", package.file))?;
        Ok(target)
    }

    /// Downloads a package, with retries, and checks its hash.
    async fn download(&self, package: Package, to: &Path) -> Result<()> {
        let channel = self.mirror.clone().unwrap_or_else(|| {
            Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(PathBuf::new()))
                .base_url
                .to_string()
        });
        let url = format!("{}/linux-64/{}", channel.trim_end_matches('/'), package.file);
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
        let bar =
            self.progress.add(ProgressBar::new(0).with_style(style).with_message(package.file));
        if self.progress.is_hidden() {
            writeln!(std::io::stderr(), "downloading {}", package.file).ok();
        }
        let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(2));
        let digest = loop {
            match save(&url, to, &bar).await {
                Err(error) if worth_retrying(&error) && !backoff.exhausted() => {
                    tokio::time::sleep(backoff.delay()).await
                }
                outcome => break outcome,
            }
        };
        bar.finish_and_clear();
        let remedy = "use --set mirror=URL or --set binaries=DIR";
        let digest =
            digest.with_context(|| format!("cannot download {} ({remedy})", package.file))?;
        ensure!(
            digest == package.sha256,
            "{} has SHA-256 {digest}, not {}; {remedy}",
            package.file,
            package.sha256
        );
        Ok(())
    }
}

/// Whether a download failed in a way that may not recur.
fn worth_retrying(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<reqwest::Error>()
        .is_some_and(|error| error.status().is_none_or(|s| s.is_server_error()))
}

/// Saves one URL to a file, and returns its SHA-256.
async fn save(url: &str, to: &Path, bar: &ProgressBar) -> Result<String> {
    if !url.starts_with("http") {
        bail!("a mirror is an http or https address");
    }

    let client = reqwest::Client::builder()
        .connect_timeout(DOWNLOAD_STALL_TIMEOUT)
        .read_timeout(DOWNLOAD_STALL_TIMEOUT)
        .build()?;
    // A mirror's address may hold a password.
    let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
    let mut response = response.map_err(reqwest::Error::without_url)?;
    bar.set_length(response.content_length().unwrap_or_default());
    bar.reset();
    let mut file = File::create(to)?;
    let mut hash = Sha256::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        file.write_all(&chunk)?;
        hash.update(&chunk);
        bar.inc(chunk.len() as u64);
    }
    Ok(hex::encode(hash.finalize()))
}

/// The folder of a download in progress, which is removed when dropped.
///
/// Its name is fixed, so that the next download clears what a killed one left.
struct Staging(PathBuf);

impl Staging {
    /// Makes the folder, empty.
    fn new(path: PathBuf) -> std::io::Result<Self> {
        fs::remove_dir_all(&path).ok();
        fs::create_dir(&path).map(|()| Self(path))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).ok();
    }
}
