//! Authentication and security headers for the routes that serve customer data.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use constant_time_eq::constant_time_eq;

use super::api::ApiError;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; \
    img-src data:; frame-src 'self'; frame-ancestors 'self'; form-action 'self'; base-uri 'none'";

/// Decides which requests may read customer data.
pub struct AccessPolicy {
    /// The token that a request must carry. Without one, only a loopback listener serves requests.
    pub token: Option<String>,
    /// Whether the server listens on a loopback address.
    pub is_loopback: bool,
}

pub async fn enforce_access_policy(
    State(access): State<Arc<AccessPolicy>>,
    request: Request,
    next: Next,
) -> Response {
    let response = match access.authorize_request(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, response).into_response()
}

impl AccessPolicy {
    fn authorize_request(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        // Prevents DNS rebinding: a web site could resolve its own hostname to 127.0.0.1 and read
        // responses through a visitor's browser.
        if self.is_loopback && !is_loopback_host(headers).unwrap_or(false) {
            let message = "on loopback, the Host header must be localhost or a loopback address";
            return Err(ApiError::new(StatusCode::FORBIDDEN, message));
        }
        match (&self.token, extract_token(headers)) {
            (None, _) if self.is_loopback => Ok(()),
            (None, _) => Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "a non-loopback --listen address requires a token; \
                 set REGULARS_API_TOKEN or --api-token-file",
            )),
            (Some(token), Some(request_token))
                if constant_time_eq(token.as_bytes(), &request_token) =>
            {
                Ok(())
            }
            (Some(_), _) => Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "send the API token as a bearer token, or as the password with any user name",
            )),
        }
    }
}

fn is_loopback_host(headers: &HeaderMap) -> Option<bool> {
    let authority = Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()?;
    let host = authority.host().trim_matches(['[', ']']);
    Some(host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().ok()?.is_loopback())
}

fn extract_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let authorization = str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?;
    let (scheme, credentials) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.into()),
        "basic" => {
            let user_and_password = STANDARD.decode(credentials).ok()?;
            user_and_password.splitn(2, |&byte| byte == b':').nth(1).map(Vec::from)
        }
        _ => None,
    }
}
