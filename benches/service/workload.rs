//! Publishes a simulated business's history and new purchases, and verifies the resulting scores.

use std::collections::HashMap;
use std::io::Write;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use regulars::simulate::{Business, CustomerType, Sale, SaleWriter, customer_id};
use regulars::stream::{Publisher, ServiceSettings, StreamError, read_topic};
use regulars_core::customer::{BusinessZone, Day, Money};

use crate::broker::TestBroker;
use crate::meter::GroupProgress;
use crate::process::{ServiceProcess, TestDeployment, run_successfully};

pub const PARTITION_COUNT: u32 = 4;

pub struct BenchmarkWorkload {
    pub deployment: TestDeployment,
    pub customer_count: u32,
    /// The day of new purchases. Initially the history's last day, which is yesterday.
    pub day: Day,
    pub published_count: i64,
    pub is_keyed: bool,
    total_spend: Money,
    writer: SaleWriter,
    publisher: Publisher,
    rng: Pcg64,
}

/// Two years of a salon, with about six purchases a customer.
pub fn make_salon(customer_count: u32) -> Business {
    let today = BusinessZone::default().to_day(jiff::Timestamp::now().as_millisecond()).unwrap();
    let kinds = CustomerType::salon_types();
    Business {
        customers: customer_count,
        start: today - 730,
        days: 730,
        arrival_days: Some(600),
        purchase_ids: true,
        customer_types: kinds,
        ..Business::default()
    }
}

/// Two years of customers with about 200 purchases each.
pub fn make_frequent_salon(customer_count: u32) -> Business {
    let kinds =
        vec![CustomerType { gap_days: 3.2, dormancy_rate: 0.0, ..CustomerType::salon_types()[0] }];
    Business { customer_types: kinds, arrival_days: Some(60), ..make_salon(customer_count) }
}

impl BenchmarkWorkload {
    /// Publishes the business's history.
    pub fn new(broker: &TestBroker, business: &Business) -> BenchmarkWorkload {
        let (deployment, simulation) = (TestDeployment::new(broker), business.simulate().unwrap());
        let publisher = Publisher::new(
            &broker.connection(),
            &deployment.topic,
            PARTITION_COUNT,
            &ServiceSettings::default(),
        );
        let mut workload = BenchmarkWorkload {
            deployment,
            customer_count: business.customers,
            day: business.last_day(),
            published_count: 0,
            is_keyed: true,
            total_spend: Money::ZERO,
            writer: simulation.writer(),
            publisher: publisher.unwrap(),
            rng: Pcg64::seed_from_u64(9),
        };
        simulation.sales().for_each(|sale| workload.send(sale));
        workload.flush();
        workload
    }

    pub fn start_instance(&self, state: &str) -> ServiceProcess {
        // Use the default session timeout, because a short one can expire on a busy machine.
        self.deployment.spawn_instance(
            self.deployment
                .build_run_command(state)
                .env_remove("REGULARS_SERVICE__SESSION_TIMEOUT_MS"),
        )
    }

    pub fn catch_up(&self) {
        run_successfully(
            self.deployment
                .build_run_command("state")
                .env_remove("REGULARS_SERVICE__SESSION_TIMEOUT_MS")
                .arg("--until-caught-up"),
        );
    }

    pub fn progress(&self) -> GroupProgress {
        GroupProgress::new(&self.deployment)
    }

    /// Publishes `purchase_count` purchases on `self.day`. `distribution` maps a uniform draw in
    /// [0, 1) to a customer index, as a fraction of `customer_count`.
    pub fn publish_purchases(&mut self, purchase_count: u32, distribution: impl Fn(f64) -> f64) {
        for _ in 0..purchase_count {
            let customer =
                (distribution(self.rng.random()) * f64::from(self.customer_count)) as u32;
            self.publish_purchase(customer);
        }
        self.flush();
    }

    pub fn publish_purchase(&mut self, customer: u32) {
        let (second, amount) =
            (self.rng.random_range(0..86_400), Money(self.rng.random_range(500..6_000) * 100));
        let number = self.published_count as u64 + 1;
        self.send(Sale {
            customer,
            day: self.day,
            second,
            amount,
            discount: Money::ZERO,
            product: false,
            shop: 0,
            number,
        });
    }

    pub fn flush(&mut self) {
        self.publisher.flush().unwrap();
    }

    fn send(&mut self, sale: Sale) {
        let mut record = Vec::with_capacity(128);
        self.writer.write_json(&sale, &mut record);
        let key = if self.is_keyed {
            customer_id(sale.customer).to_string()
        } else {
            sale.number.to_string()
        };
        self.publisher.send(key.as_bytes(), &record).unwrap();
        self.published_count += 1;
        self.total_spend += sale.amount;
    }

    /// Asserts that the spend in the latest scores sums to the published spend.
    pub fn assert_scores_match_spend(&self, allow_pooled: bool) {
        #[derive(serde::Deserialize)]
        struct ScoreSpend {
            spend: f64,
        }
        let mut latest = HashMap::new();
        self.for_each_score(|key, value| {
            let spend = value.map(|json| {
                Money::from_units(serde_json::from_slice::<ScoreSpend>(json).unwrap().spend)
                    .unwrap()
            });
            latest.insert(key.to_vec(), spend);
        });
        assert!(allow_pooled || latest.values().all(Option::is_some));
        let mut total: Money = latest.values().flatten().copied().sum();
        if latest.values().any(Option::is_none) {
            // Pooled accounts have no score, so their purchases are added from the input.
            read_topic(&self.deployment.connection(), &self.deployment.topic, |record| {
                if latest[record.key.unwrap()].is_none() {
                    let sale: serde_json::Value =
                        serde_json::from_slice(record.value.unwrap()).unwrap();
                    total += Money::from_units(sale["amount"].as_f64().unwrap()).unwrap();
                }
                Ok::<_, StreamError>(())
            })
            .unwrap();
        }
        assert_eq!((latest.len(), total), (self.customer_count as usize, self.total_spend));
    }

    /// Writes up to `count` scores to a file, one per line, and returns its path.
    pub fn save_scores(&self, name: &str, count: usize) -> std::path::PathBuf {
        let path = self.deployment.path_to(name);
        let (mut file, mut saved) =
            (std::io::BufWriter::new(std::fs::File::create(&path).unwrap()), 0);
        self.for_each_score(|_, value| {
            saved += 1;
            if saved <= count {
                file.write_all(&[value.unwrap(), b"\n"].concat()).unwrap();
            }
        });
        path
    }

    pub fn for_each_score(&self, mut callback: impl FnMut(&[u8], Option<&[u8]>)) {
        read_topic(
            &self.deployment.connection(),
            &format!("{}.scores", self.deployment.app_id),
            |record| {
                callback(record.key.unwrap(), record.value);
                Ok::<_, StreamError>(())
            },
        )
        .unwrap();
    }
}
