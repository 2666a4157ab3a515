//! Arbitrary bytes either load as state or return an error.
//!
//! Checksums would reject nearly every input, so the bytes are also passed directly to the inner
//! decoders, both unchanged and as mutations of valid state.
#![no_main]

use std::sync::{Arc, LazyLock};

use libfuzzer_sys::fuzz_target;
use regulars::store::{PartitionLoader, append_message, decode_messages, replay_edits};
use regulars_core::customer::{BusinessZone, Day, PurchaseVersion};
use regulars_core::engine::{
    CustomerBase, Edit, EditReplayer, Effects, EngineContext, EngineSettings, Message, OutputRecord,
};
use regulars_core::model::ModelKind;
use regulars_input::{Decoder, InputSettings};

const SLOT_LIMIT: u64 = 4096;

fuzz_target!(|bytes: &[u8]| {
    let Some((mode, bytes)) = bytes.split_first() else { return };
    match mode % 5 {
        0 => load_frame(bytes),
        1 => load_frame(&apply_mutations(&VALID_STATE.frame, bytes)),
        2 => drop(decode_messages(bytes, drop)),
        3 => drop(decode_messages(&apply_mutations(&VALID_STATE.messages, bytes), drop)),
        _ => {
            drop(PartitionLoader::new(Some(bytes), 0, 1));
            drop(PartitionLoader::new(None, 0, 1).unwrap().load_chunk(bytes));
        }
    }
});

fn load_frame(frame: &[u8]) {
    let mut replayer = EditReplayer::default();
    if replay_edits(frame, SLOT_LIMIT, &mut replayer).is_ok() {
        let partition = replayer.finish(0, &build_context());
        let write = |edit: &Edit| drop(postcard::to_vec(edit).unwrap());
        (0..).take_while(|&index| partition.write_snapshot_entry(index, write)).count();
    }
}

/// Each three bytes of `mutations` are a 16-bit offset and the byte to write there.
fn apply_mutations(valid_bytes: &[u8], mutations: &[u8]) -> Vec<u8> {
    let mut bytes = valid_bytes.to_vec();
    for &[low, high, byte] in mutations.as_chunks().0 {
        bytes[usize::from(u16::from_le_bytes([low, high])) % valid_bytes.len()] = byte;
    }
    bytes
}

fn build_context() -> EngineContext {
    EngineContext::new(EngineSettings::default(), BusinessZone::default(), 1, [0; 16])
}

#[derive(Default)]
struct EncodedState {
    frame: Vec<u8>,
    messages: Vec<u8>,
}

impl Effects for EncodedState {
    fn record_edit(&mut self, edit: &Edit<'_>) {
        self.frame.extend(postcard::to_vec(edit).unwrap());
    }

    fn send_message(&mut self, _: u32, message: &Message) {
        append_message(message, &mut self.messages);
    }

    fn publish_output(&mut self, _: OutputRecord<'_>) {}
}

/// A dozen customers, a merge, an erasure and a model.
static VALID_STATE: LazyLock<EncodedState> = LazyLock::new(|| {
    let visit = |n: u32| {
        let (customer, day) = (n % 12, Day(20_000 + (n * n % 200) as i32));
        format!(
            r#""customer_id":{customer},"timestamp":"{day}","amount":{n},"id":{n},"location":1"#
        )
    };
    let commands =
        [r#""customer_id":1,"type":"merge","into":2"#, r#""customer_id":3,"type":"erase""#];
    let mut decoder = Decoder::new(&InputSettings::default(), "").unwrap();
    let mut events = Vec::new();
    for fields in (0..30).map(visit).chain(commands.map(String::from)) {
        let version =
            PurchaseVersion { written_at: 1_750_000_000_000, ..PurchaseVersion::default() };
        let record = format!("{{{fields}}}");
        decoder.decode(Some(record.as_bytes()), &Vec::new, version, &mut events).unwrap();
    }

    let mut context = build_context();
    context.set_time(1_750_000_000_000);
    let base = CustomerBase::from_events(events.clone(), context.zone.clone());
    let mut settings = EngineSettings::default();
    settings.model.kind = ModelKind::BgNbd;
    let snapshot = Arc::new(base.build_model_snapshot(Day(20_200), &settings, None).unwrap());

    let (mut partition, mut encoded) =
        (EditReplayer::default().finish(0, &context), EncodedState::default());
    let control_messages = [Message::ModelSnapshot(snapshot), Message::EventTime(Day(20_200))];
    for message in events.into_iter().map(Message::Event).chain(control_messages) {
        encoded.send_message(0, &message);
        partition.handle_message(message, &context, &mut encoded);
    }
    partition.prepare_commit(&mut context, &mut encoded);
    (0..)
        .take_while(|&index| {
            partition.write_snapshot_entry(index, |edit| encoded.record_edit(edit))
        })
        .count();
    encoded
});
