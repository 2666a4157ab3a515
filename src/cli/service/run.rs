//! `regulars run`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::http::uri::Authority;

use super::signals::stop_on_signal;
use crate::cli::UsageError;
use crate::cli::config::{
    ApplicationArgs, BrokerArgs, ConfigArgs, ModelArgs, ModelFileArgs, TopicArgs, require_setting,
};
use crate::server::{Server, ServerOptions};
use crate::stream::{Service, ServiceOptions};

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    brokers: BrokerArgs,
    #[command(flatten)]
    topics: TopicArgs,
    #[command(flatten)]
    app: ApplicationArgs,
    /// A directory for this instance's local copy of its state. It can be rebuilt from Kafka.
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Read to the end of the input, refit, publish every score and exit.
    #[arg(long)]
    until_caught_up: bool,
    #[command(flatten)]
    http: HttpArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    model_file: ModelFileArgs,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(clap::Args)]
struct HttpArgs {
    /// Where to serve metrics, probes, the API and the page [default: 127.0.0.1:9464, or a free
    /// port if that one is taken].
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// The address at which the app's other instances reach this one [default: the --listen
    /// address, with the host name in place of 0.0.0.0].
    #[arg(long, value_name = "HOST:PORT", env = "REGULARS_ADVERTISE", value_parser = parse_host_and_port)]
    advertise: Option<String>,
    /// A file with the token that the API and the page require, the same on every instance. Without
    /// it, the token is REGULARS_API_TOKEN.
    #[arg(long, value_name = "FILE", env = "REGULARS_API_TOKEN_FILE")]
    api_token_file: Option<PathBuf>,
    // Hidden, because every user of the host can read a command line.
    #[arg(long, env = "REGULARS_API_TOKEN", hide = true, hide_env_values = true)]
    api_token: Option<String>,
}

impl HttpArgs {
    fn load_token(&self) -> Result<Option<String>, UsageError> {
        let text = match &self.api_token_file {
            Some(path) => Some(std::fs::read_to_string(path).map_err(|error| {
                UsageError(format!("--api-token-file: cannot read {}: {error}", path.display()))
            })?),
            None => self.api_token.clone().filter(|text| !text.is_empty()),
        };
        match text.as_deref().map(str::trim) {
            Some(token) if token.is_empty() || !token.bytes().all(|b| b.is_ascii_graphic()) => {
                Err(UsageError(
                    "the API token must be non-empty printable ASCII without spaces; check \
                     --api-token-file or REGULARS_API_TOKEN"
                        .into(),
                ))
            }
            token => Ok(token.map(String::from)),
        }
    }
}

fn parse_host_and_port(text: &str) -> Result<String, &'static str> {
    let authority = text.parse::<Authority>().ok().filter(|parsed| !parsed.host().is_empty());
    let normalised =
        authority.and_then(|parsed| Some(format!("{}:{}", parsed.host(), parsed.port()?)));
    normalised
        .filter(|normalised| normalised == text)
        .ok_or("expected host:port, as in regulars-1.internal:9464")
}

impl RunArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load_config()?;
        self.model.apply_overrides(&mut config)?;
        let mut options = ServiceOptions {
            connection: self.brokers.resolve_connection(&config)?,
            app: self
                .app
                .resolve_application(&config, self.topics.resolve_input_topics(&config)?)?,
            state_dir: require_setting(self.state_dir.or(config.state_dir.clone()), "state-dir")?,
            input: config.input.clone(),
            engine: config.engine_settings(),
            service: config.service.clone(),
            fixed_model: self.model_file.load_model(&config)?,
            until_caught_up: self.until_caught_up,
            address: None,
            wall_clock: Arc::new(|| jiff::Timestamp::now().as_millisecond()),
        };
        let server = Server::bind_and_serve(ServerOptions {
            token: self.http.load_token()?,
            listen: self.http.listen.or(config.listen),
            advertise: self.http.advertise,
            connection: options.connection.clone(),
            app: options.app.clone(),
        })?;
        options.address = Some(server.advertised_address());
        let mut service = Service::start(options, server.create_observer())?;
        server.attach_service(service.handle());
        stop_on_signal(service.handle())?;
        let result = service.run();
        service.close();
        anyhow::ensure!(
            result? || !self.until_caught_up,
            "stopped before catching up: --until-caught-up did not reach the end of the input"
        );
        Ok(())
    }
}
