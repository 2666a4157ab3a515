//! Drives headless Chromium over its DevTools pipe. `CHROMIUM` names the program.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::Engine;
use serde_json::{Value, json};

use crate::client::expect_str;
use crate::process::wait_until;

pub struct Browser {
    child: Child,
    messages: BufReader<ChildStdout>,
    session: Option<Value>,
    last_call_id: u64,
    /// Every URL that a page has requested.
    pub requested_urls: Vec<String>,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn start_headless() -> Browser {
        let profile = tempfile::tempdir().unwrap();
        // A new directory belongs to the effective user. Chromium's sandbox does not run as root.
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        // Chromium expects the DevTools pipe on file descriptors 3 and 4.
        let mut child = Command::new("sh")
            .args(["-c", r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 >/dev/null"#, "sh"])
            .args(["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic"])
            .args(["--no-first-run", "--disable-background-networking", "--disable-sync"])
            .args(["--disable-component-update", "--hide-scrollbars"])
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .args(is_root.then_some("--no-sandbox"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let messages = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Browser {
            child,
            messages,
            session: None,
            last_call_id: 0,
            requested_urls: Vec::new(),
            _profile: profile,
        };
        let tab = browser.call_method("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session =
            Some(browser.call_method("Target.attachToTarget", attach)["sessionId"].take());
        browser.call_method("Network.enable", json!({}));
        let screen = json!({"width": 1280, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        browser.call_method("Emulation.setDeviceMetricsOverride", screen);
        browser
    }

    pub fn open_url(&mut self, url: &str) {
        self.call_method("Page.navigate", json!({"url": url}));
    }

    /// Null if the expression fails, as it may while a page loads.
    pub fn evaluate_expression(&mut self, expression: &str) -> Value {
        let parameters = json!({"expression": expression, "returnByValue": true});
        self.call_method("Runtime.evaluate", parameters)["result"]["value"].take()
    }

    pub fn wait_for_condition(&mut self, condition: &str) {
        wait_until(condition, || (self.evaluate_expression(condition) == true).then_some(()));
    }

    pub fn type_into(&mut self, selector: &str, input: &str) {
        self.evaluate_expression(&format!("document.querySelector('{selector}').focus()"));
        self.call_method("Input.insertText", json!({"text": input}));
    }

    /// Saves `{name}.png` in the directory `CHROMIUM_SCREENSHOTS`, if that variable is set.
    pub fn save_screenshot(&mut self, name: &str) {
        let Ok(output_directory) = std::env::var("CHROMIUM_SCREENSHOTS") else { return };
        let result = self.call_method("Page.captureScreenshot", json!({}));
        let image = base64::prelude::BASE64_STANDARD.decode(expect_str(&result["data"])).unwrap();
        std::fs::write(format!("{output_directory}/{name}.png"), image).unwrap();
    }

    fn call_method(&mut self, method: &str, parameters: Value) -> Value {
        self.last_call_id += 1;
        let mut call = json!({"id": self.last_call_id, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_mut().unwrap(), "{call}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.messages.read_until(0, &mut bytes).unwrap();
            bytes.pop().expect("Chromium is installed, and still running");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["method"] == "Network.requestWillBeSent" {
                self.requested_urls.push(expect_str(&message["params"]["request"]["url"]).into());
            } else if message["id"] == self.last_call_id {
                return message["result"].take();
            }
        }
    }
}

impl Drop for Browser {
    /// Chromium exits when its pipe closes.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        _ = self.child.wait();
    }
}
