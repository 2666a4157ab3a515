//! `regulars publish`

use crate::cli::UsageError;
use crate::cli::config::{BrokerArgs, ConfigArgs, FileArgs, TopicArgs};
use crate::stream::Publisher;

#[derive(clap::Args)]
pub struct PublishArgs {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    brokers: BrokerArgs,
    #[command(flatten)]
    topic: TopicArgs,
    /// The topic's partition count, if it has to be created.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=1024))]
    partitions: u32,
    #[command(flatten)]
    config: ConfigArgs,
}

impl PublishArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load_config()?;
        let [topic] = self.topic.resolve_topics(&config)? else {
            return Err(UsageError("publish requires exactly one --topic".into()).into());
        };
        let mut publisher = Publisher::new(
            &self.brokers.resolve_connection(&config)?,
            topic,
            self.partitions,
            &config.service,
        )?;
        // Parse the whole file before sending, because records cannot be withdrawn from the topic
        // if a later row is invalid.
        let mut spool = Spool::new()?;
        let mut record = Vec::new();
        self.file.read_rows_with_ids(&config, |row| {
            record.clear();
            row.write_json(&mut record);
            Ok(spool.push(row.event.customer.as_str().as_bytes(), &record)?)
        })?;
        let record_count = spool.drain_records(|key, value| Ok(publisher.send(key, value)?))?;
        publisher.flush()?;
        tracing::info!("published {record_count} records to {topic}");
        Ok(())
    }
}

/// Buffers keys and values in a temporary file, so that memory use does not grow with the input.
struct Spool {
    file: csv::Writer<std::fs::File>,
    record_count: u64,
}

impl Spool {
    fn new() -> std::io::Result<Spool> {
        // Serialised JSON contains neither a tab nor a NUL, so values are never quoted.
        let file =
            csv::WriterBuilder::new().delimiter(b'\t').quote(0).from_writer(tempfile::tempfile()?);
        Ok(Spool { file, record_count: 0 })
    }

    fn push(&mut self, key: &[u8], value: &[u8]) -> csv::Result<()> {
        self.record_count += 1;
        self.file.write_record([key, value])
    }

    fn drain_records(
        self,
        mut callback: impl FnMut(&[u8], &[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<u64> {
        let mut file = self.file.into_inner()?;
        std::io::Seek::rewind(&mut file)?;
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(b'\t')
            .quote(0)
            .has_headers(false)
            .from_reader(file);
        let (mut record, progress) =
            (csv::ByteRecord::new(), indicatif::ProgressBar::new(self.record_count));
        for sent_count in 0.. {
            if !reader.read_byte_record(&mut record)? {
                break;
            }
            callback(&record[0], &record[1])?;
            if sent_count % 4_096 == 0 {
                progress.set_position(sent_count);
            }
        }
        progress.finish_and_clear();
        Ok(self.record_count)
    }
}
