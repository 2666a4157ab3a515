//! Each preset, on records shaped as its source's specification has them.

use serde_json::{Value, json};

use crate::support::DecodedTopic;

fn merge_json(mut record: Value, changes: Value) -> Value {
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    record
}

#[test]
fn segment_and_rudderstack_presets_decode_order_events() {
    let track = |event: &str, day: u8, properties: Value| {
        json!({"type": "track", "event": event, "userId": "u1", "anonymousId": "x",
            "messageId": format!("m{day}"), "timestamp": format!("2026-03-{day}T10:00:00.000Z"),
            "properties": merge_json(json!({"currency": "USD", "products": [{"price": 9}]}), properties)})
    };
    for preset in ["segment", "rudderstack"] {
        let mut topic = DecodedTopic::new(&format!("preset = '{preset}'"));
        topic.send(track(
            "Order Updated",
            11,
            json!({"order_id": "o1", "total": 40, "revenue": 35}),
        ));
        topic.send(track("Order Completed", 10, json!({"order_id": "o1", "total": 27.5})));
        for day in [12, 12, 13] {
            topic.send(track("Order Refunded", day, json!({"order_id": "o1", "total": 5})));
        }
        topic.send(track("Order Completed", 14, json!({"order_id": "o2", "revenue": 8})));
        topic.send(track("Order Completed", 15, json!({"order_id": "o3", "total": 9})));
        topic.send(track("Order Cancelled", 16, json!({"order_id": "o3", "total": 9})));
        let expected = ["11 40.00", "12 -5.00", "13 -5.00", "14 8.00", "16 cancelled"];
        assert_eq!(
            topic.format_ledger("u1"),
            expected.map(|purchase| format!("2026-03-{purchase}"))
        );

        let guest = merge_json(track("Order Completed", 17, json!({})), json!({"userId": null}));
        assert_eq!(topic.send(guest), "anonymous");
        assert_eq!(topic.send(track("Product Viewed", 17, json!({}))), "filtered");
        assert_eq!(
            topic.send(json!({"type": "identify", "userId": "u1", "traits": {}})),
            "filtered"
        );
    }
}

#[test]
fn shopify_preset_applies_order_revisions() {
    let order = json!({"id": 820982911946154508_u64, "customer": {"id": 115310627314723954_u64},
        "created_at": "2026-03-14T21:00:00-05:00", "updated_at": "2026-03-14T21:00:00-05:00",
        "cancelled_at": null, "test": false, "financial_status": "paid", "currency": "USD",
        "total_price": "100.00", "current_total_price": "100.00", "location_id": null,
        "line_items": [{"id": 1, "price": "100.00"}], "refunds": []});
    let customer = "115310627314723954";
    let mut topic = DecodedTopic::new("preset = 'shopify'\ntime_zone = 'America/Chicago'");
    let mut revise = |day: u8, changes: Value| {
        let updated_at = json!({"updated_at": format!("2026-03-{day}T22:00:00-05:00")});
        topic.send(merge_json(merge_json(order.clone(), updated_at), changes));
        topic.format_ledger(customer)
    };
    assert_eq!(revise(14, json!({})), ["2026-03-14 100.00"]);
    assert_eq!(revise(15, json!({"current_total_price": "120.00"})), ["2026-03-14 120.00"]);
    let refund = json!({"current_total_price": "70.00", "financial_status": "partially_refunded"});
    assert_eq!(revise(17, refund), ["2026-03-14 70.00"]);
    assert_eq!(revise(16, json!({})), ["2026-03-14 70.00"]);
    assert_eq!(
        revise(18, json!({"cancelled_at": "2026-03-18T22:00:00-05:00"})),
        ["2026-03-14 cancelled"]
    );

    assert_eq!(topic.send(merge_json(order.clone(), json!({"test": true}))), "filtered");
    assert_eq!(topic.send(merge_json(order, json!({"customer": null}))), "anonymous");
    assert_eq!(topic.send(json!({"id": 5, "order_id": 8, "created_at": "2026-03-15"})), "filtered");
}

#[test]
fn square_preset_applies_payment_updates() {
    let money = |amount: u32| json!({"amount": amount, "currency": "USD"});
    let event = |minute: u8, changes: Value| {
        let payment = json!({"id": "p1", "created_at": "2026-03-14T10:00:00.000Z", "location_id": "L1",
            "updated_at": format!("2026-03-15T10:{minute}:00.000Z"), "status": "COMPLETED",
            "customer_id": "C1", "amount_money": money(2500), "total_money": money(2800)});
        json!({"type": "payment.updated", "event_id": minute,
            "data": {"type": "payment", "id": "p1", "object": {"payment": merge_json(payment, changes)}}})
    };
    let mut topic = DecodedTopic::new("preset = 'square'");
    assert_eq!(topic.send(event(10, json!({"status": "APPROVED"}))), "filtered");
    assert_eq!(topic.send(event(11, json!({"customer_id": null}))), "anonymous");
    for (changes, minute, expected) in [
        (json!({}), 12, "25.00"),
        (json!({"refunded_money": money(1000)}), 14, "15.00"),
        (json!({}), 13, "15.00"),
        (json!({"refunded_money": money(2800)}), 15, "0.00"),
        (json!({"status": "CANCELED"}), 16, "cancelled"),
    ] {
        topic.send(event(minute, changes));
        assert_eq!(topic.format_ledger("C1"), [format!("2026-03-14 {expected}")]);
    }
    let refund = json!({"type": "refund.created", "data": {"object": {"refund": {"id": "r1"}}}});
    assert_eq!(topic.send(refund), "filtered");
}

#[test]
fn stripe_preset_applies_charge_events() {
    let event = |kind: &str, delay_seconds: i64, changes: Value| {
        let charge = json!({"id": "ch_1", "object": "charge", "amount": 2000, "amount_refunded": 0,
            "currency": "usd", "customer": "cus_1", "created": 1773480125, "status": "succeeded"});
        json!({"id": "evt_1", "object": "event", "type": kind, "created": 1773480125 + delay_seconds,
            "livemode": true, "data": {"object": merge_json(charge, changes)}})
    };
    let mut topic = DecodedTopic::new("preset = 'stripe'");
    topic.send(event("charge.updated", 5, json!({"customer": {"id": "cus_1"}, "amount": 2200})));
    topic.send(event("charge.succeeded", 0, json!({})));
    assert_eq!(topic.format_ledger("cus_1"), ["2026-03-14 22.00"]);
    topic.send(event("charge.refunded", 900_000, json!({"amount": 2200, "amount_refunded": 550})));
    assert_eq!(topic.format_ledger("cus_1"), ["2026-03-14 16.50"]);

    for (changes, expected) in [
        (json!({"currency": "jpy"}), "cus_1 2026-03-14 2000.00"),
        (json!({"currency": "isk"}), "cus_1 2026-03-14 20.00"),
        (json!({"status": "failed"}), "cus_1 2026-03-14 cancelled"),
        (json!({"status": "pending"}), "filtered"),
        (json!({"object": "refund"}), "filtered"),
        (json!({"customer": null}), "anonymous"),
    ] {
        assert_eq!(topic.send(event("charge.updated", 0, changes)), expected);
    }
    let test_mode = merge_json(event("charge.succeeded", 0, json!({})), json!({"livemode": false}));
    assert_eq!(topic.send(test_mode), "filtered");
}

#[test]
fn debezium_preset_applies_row_changes() {
    let row = |id: u8, total: Value| json!({"id": id, "customer_id": 7, "created_at": 1773480125000000_u64, "total": total});
    let bare = |change: Value| change;
    let wrapped = |change: Value| json!({"schema": {"type": "struct"}, "payload": change});
    for envelope in [bare, wrapped] {
        let mut topic = DecodedTopic::new(
            "preset = 'debezium'\nbinary_decimal_scale = 2\nfields.amount = 'total'",
        );
        let mut change = |op: &str, before: Value, after: Value| {
            topic.send(envelope(json!({"op": op, "before": before, "after": after, "ts_ms": 1})))
        };
        // 0x07d0 is 2000, 0x0bb8 is 3000, and 0xfe0c is -500.
        assert_eq!(change("r", json!(null), row(1, json!("B9A="))), "7 2026-03-14 20.00");
        change("u", row(1, json!("B9A=")), row(1, json!("C7g=")));
        change("c", json!(null), row(2, json!("/gw=")));
        let variable = row(3, json!({"scale": 3, "value": "B9A="}));
        assert_eq!(change("c", json!(null), variable.clone()), "7 2026-03-14 2.00");
        change("d", variable.clone(), json!(null));
        let orphaned = merge_json(variable.clone(), json!({"customer_id": null}));
        assert_eq!(change("u", variable, orphaned), "anonymous");
        assert_eq!(change("d", json!({"id": 1}), json!(null)), "missing_field");
        assert_eq!(change("t", json!(null), json!(null)), "filtered");
        let expected = ["30.00", "-5.00", "cancelled"].map(|kind| format!("2026-03-14 {kind}"));
        assert_eq!(topic.format_ledger("7"), expected);
    }
    let undeclared =
        json!({"op": "c", "after": merge_json(row(1, json!(0)), json!({"amount": "B9A="}))});
    assert_eq!(DecodedTopic::new("preset = 'debezium'").send(undeclared), "bad_amount");
}

#[test]
fn cloudevents_preset_decodes_structured_and_binary_modes() {
    let structured = |source: &str, id: &str, day: u8, data: Value| {
        json!({"specversion": "1.0", "type": "com.example.order", "source": source, "id": id,
            "time": format!("2026-03-{day}T10:00:00Z"), "data": merge_json(json!({"customer_id": "a"}), data)})
    };
    let mut topic = DecodedTopic::new("preset = 'cloudevents'");
    topic.send(structured("/till/1", "e1", 10, json!({"amount": 1})));
    topic.send(structured("/till/2", "e1", 11, json!({"amount": 2})));
    let headers = [("ce_source", "/till/1"), ("ce_id", "e1"), ("ce_time", "2026-03-10T10:00:00Z")];
    let redelivered =
        topic.send_with_headers(Some(br#"{"customer_id": "a", "amount": 1}"#), &headers);
    assert_eq!(redelivered, "a 2026-03-10 1.00");

    let order = |amount: i8| json!({"order_id": "o1", "timestamp": "2026-03-12", "amount": amount});
    topic.send(structured("/web", "e3", 13, order(30)));
    topic.send(structured("/web", "e2", 12, order(20)));
    topic.send(structured("/web", "e4", 14, json!({"order_id": "o1", "amount": -4})));
    let expected = ["10 1.00", "11 2.00", "12 30.00", "14 -4.00"];
    assert_eq!(topic.format_ledger("a"), expected.map(|purchase| format!("2026-03-{purchase}")));
}
