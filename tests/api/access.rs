//! Access control. No service is attached to these servers, so an authorised request returns 503.

use base64::Engine;
use regulars::server::{AccessPolicy, Api, build_protected_router};
use regulars::stream::{Application, Connection};

use crate::client::ApiClient;

const PROTECTED_PATHS: [&str; 12] = [
    "/api/v1/customers/a",
    "/api/v1/at-risk",
    "/api/v1/at-risk.csv",
    "/api/v1/alerts",
    "/api/v1/model",
    "/api/v1/summary",
    "/internal/v1/shop/customer?id=a",
    "/internal/v1/shop/share?at_risk=1&alerts=1&edition=true",
    "/live",
    "/paused",
    "/at-risk",
    "/customer?id=a",
];

fn start_api_server(token: Option<&str>, is_loopback: bool) -> ApiClient {
    let (connection, app) = (Connection::new("", []), Application::new("shop", &[]).unwrap());
    let token = token.map(String::from);
    let api = Api::new(connection, app, token.clone());
    let router = build_protected_router(&api, AccessPolicy { token, is_loopback });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, router).await }));
    ApiClient::from_port(port)
}

#[track_caller]
fn assert_status_on_protected_paths(client: &ApiClient, expected_status: u16) {
    for path in PROTECTED_PATHS {
        assert_eq!(client.try_get(path).unwrap().status, expected_status, "{path}");
    }
}

#[test]
fn loopback_listener_accepts_only_loopback_host_headers() {
    let client = start_api_server(None, true);
    for host in ["localhost:9464", "LOCALHOST", "127.0.0.1", "[::1]:9464"] {
        assert_status_on_protected_paths(&client.with_header("host", host), 503);
    }
    for host in ["shop.example", "localhost.example:9464", "127.0.0.1.example", "192.0.2.1"] {
        assert_status_on_protected_paths(&client.with_header("host", host), 403);
    }
}

#[test]
fn non_loopback_listener_without_token_returns_403() {
    let client = start_api_server(None, false);
    assert_status_on_protected_paths(&client.with_header("authorization", "Bearer anything"), 403);
    assert!(client.get("/").body.contains("REGULARS_API_TOKEN"));
}

#[test]
fn token_is_accepted_as_bearer_or_basic_password() {
    let encode_basic =
        |pair: &str| format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(pair));
    for is_loopback in [false, true] {
        let client = start_api_server(Some("open:sesame"), is_loopback);
        assert_status_on_protected_paths(&client, 401);
        assert_eq!(client.get("/").headers["www-authenticate"], r#"Basic realm="regulars""#);
        for invalid_header in
            ["Bearer open", "Bearer open:sesame!", &encode_basic("open:sesame"), "open:sesame"]
        {
            assert_status_on_protected_paths(
                &client.with_header("authorization", invalid_header),
                401,
            );
        }
        for valid_header in ["Bearer open:sesame", &encode_basic("anyone:open:sesame")] {
            assert_status_on_protected_paths(
                &client.with_header("authorization", valid_header),
                503,
            );
        }
    }
}
