use std::process::ExitCode;

// The `override` feature also replaces librdkafka's C `malloc`, which is where most of the gain is.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    regulars::cli::main()
}
