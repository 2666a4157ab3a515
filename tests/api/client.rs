//! An HTTP client for the servers that these tests start.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::process::wait_until;

#[derive(Clone)]
pub struct ApiClient {
    pub base_url: String,
    pub headers: Vec<(&'static str, String)>,
}

pub struct HttpResponse {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl ApiClient {
    pub fn from_port(port: u16) -> ApiClient {
        ApiClient { base_url: format!("http://127.0.0.1:{port}"), headers: Vec::new() }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> ApiClient {
        let mut client = self.clone();
        client.headers.push((name, value.into()));
        client
    }

    /// Sends one request. Returns `None` if the connection fails.
    pub fn try_get(&self, path: &str) -> Option<HttpResponse> {
        let request = ureq::get(format!("{}{path}", self.base_url));
        let request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, value));
        let request = request.config().proxy(None).http_status_as_error(false).build();
        let (head, mut body) = request.call().ok()?.into_parts();
        let body = body.read_to_string().unwrap();
        Some(HttpResponse { status: head.status.as_u16(), headers: head.headers, body })
    }

    /// Retries while the connection fails or the status is 503.
    pub fn get(&self, path: &str) -> HttpResponse {
        wait_until(path, || self.try_get(path).filter(|response| response.status != 503))
    }

    pub fn get_json(&self, path: &str) -> Value {
        let response = self.get(path);
        assert_eq!(response.status, 200, "{path}: {}", response.body);
        serde_json::from_str(&response.body).unwrap()
    }

    pub fn get_json_array(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get_json(path)).unwrap()
    }
}

pub fn build_customer_path(id: &str) -> String {
    let encoded: String = id.bytes().map(|byte| format!("%{byte:02X}")).collect();
    format!("/api/v1/customers/{encoded}")
}

pub fn expect_str(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn collect_keys(object: &Value) -> BTreeSet<String> {
    object.as_object().unwrap().keys().cloned().collect()
}
