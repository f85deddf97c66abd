//! Real Chromium, driven over its DevTools pipe.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{not_run, until};

pub struct Page {
    browser: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    events: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Page {
    /// `None` where there is no Chromium. `.ci/run` installs one and names it, so that there it must run.
    pub fn open(file: &Path) -> Option<Self> {
        let found = || {
            Command::new("chromium").arg("--version").output().is_ok_and(|ran| ran.status.success())
        };
        let Some(program) =
            std::env::var("UPLEVEL_CHROMIUM").ok().or_else(|| found().then(|| "chromium".into()))
        else {
            not_run("this test needs `chromium`, or UPLEVEL_CHROMIUM");
            return None;
        };
        let profile = tempfile::tempdir().unwrap();
        // It resolves no name, so that the browser's own services go nowhere.
        let script = r#"exec "$0" --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run \
            --disable-background-networking --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' \
            --window-size=1400,1000 --user-data-dir="$1" --remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1 </dev/null"#;
        let mut command = Command::new("sh");
        command
            .args(["-c", script, &program])
            .arg(profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut browser = command.spawn().unwrap();
        let answers = BufReader::new(browser.stdout.take().unwrap());
        let mut page = Self {
            browser,
            answers,
            session: Value::Null,
            calls: 0,
            events: Vec::new(),
            _profile: profile,
        };
        let target =
            page.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        page.session = page.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        page.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        until("the page has loaded", || {
            (page.eval("location.protocol + document.readyState") == "file:complete").then_some(())
        });
        Some(page)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.browser.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has ended");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.calls {
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn eval(&mut self, expression: &str) -> Value {
        let mut answer =
            self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each element that is selected, a line each.
    pub fn text(&mut self, selector: &str) -> String {
        let lines = format!(
            "[...document.querySelectorAll({})].map(one => one.textContent).join('\\n')",
            json!(selector)
        );
        self.eval(&lines).as_str().unwrap().to_owned()
    }

    /// Presses the mouse in an element's middle, and lets go this far to the right.
    pub fn drag(&mut self, selector: &str, pixels: f64) {
        let middle = self.eval(&format!(
            "(one => {{ one.scrollIntoView({{block: 'nearest'}}); const box = one.getClientRects()[0]; return [box.x + box.width / 2, box.y + box.height / 2] }})(document.querySelector({}))",
            json!(selector)
        ));
        for (kind, shift) in
            [("mousePressed", 0.0), ("mouseMoved", pixels), ("mouseReleased", pixels)]
        {
            let x = middle[0].as_f64().unwrap() + shift;
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": middle[1], "button": "left", "clickCount": 1}),
            );
        }
    }

    pub fn click(&mut self, selector: &str) {
        self.drag(selector, 0.0);
    }

    pub fn press(&mut self, key: &str) {
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key}));
    }

    /// Every message on the console, every exception, and every request but for the page itself.
    pub fn complaints(&mut self) -> Vec<&Value> {
        self.eval("0");
        let complains = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Network.requestWillBeSent" => {
                event["params"]["type"] != "Document"
                    && event["params"]["request"]["url"] != "data:,"
            }
            method => ["Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"]
                .contains(&method),
        };
        self.events.iter().filter(complains).collect()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // It ends, with all its helpers, when its pipe closes.
        self.browser.wait().ok();
    }
}
