apiVersion: v2
name: regulars
description: Streams customer dormancy, lifetime value and tiers from Kafka, exactly once
type: application
version: 0.1.0
appVersion: 0.1.0
