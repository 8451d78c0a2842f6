//! `/metrics`, in Prometheus's text format.

use std::time::Duration;

use ebbdb_engine::{Statistics, TableStatistics};
use prometheus::{
    CounterVec, Encoder, GaugeVec, HistogramOpts, HistogramVec, Opts, Registry, TextEncoder, core::Collector,
};

use crate::failure::Failure;

const LATENCY_SECONDS: [f64; 14] =
    [0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.5, 2.5, 10.0];
const VALID: &str = "the metrics' names and labels are fixed and valid";

type Figure = fn(&TableStatistics) -> f64;

/// What is counted as requests are served. The rest is asked of the database at each scrape.
pub(crate) struct Metrics {
    latency: HistogramVec,
    errors: CounterVec,
}

impl Metrics {
    pub fn new() -> Self {
        let help = "Time from a request's last byte to its reply. Its count is the number of requests.";
        let latency =
            HistogramOpts::new("ebbdb_request_duration_seconds", help).buckets(LATENCY_SECONDS.into());
        let errors =
            Opts::new("ebbdb_request_errors_total", "Requests that were answered with an exception.");
        Self {
            latency: HistogramVec::new(latency, &["operation"]).expect(VALID),
            errors: CounterVec::new(errors, &["operation", "exception"]).expect(VALID),
        }
    }

    /// `target` is the client's text, so it becomes a label only if it has turned out to be an operation.
    pub fn observe(&self, target: &str, took: Duration, failure: Option<&Failure>) {
        let operation = match failure {
            Some(Failure::UnknownOperation(_)) => "unknown",
            _ => target.split_once('.').unwrap_or_default().1,
        };
        self.latency.with_label_values(&[operation]).observe(took.as_secs_f64());
        failure.inspect(|failure| self.count_error(operation, failure));
    }

    pub fn count_error(&self, operation: &str, failure: &Failure) {
        self.errors.with_label_values(&[operation, failure.exception().1]).inc();
    }

    pub fn page(&self, statistics: &Statistics, is_healthy: bool) -> Vec<u8> {
        let page = Page(Registry::new());
        page.add(self.latency.clone());
        page.add(self.errors.clone());

        for (name, help, value) in [
            ("healthy", "1 if /healthz answers 200.", Some(f64::from(is_healthy))),
            ("queued_writes", "Writes that wait to be committed.", Some(statistics.queued_writes as f64)),
            (
                "disk_bytes",
                "The size of the data directory.",
                statistics.disk_bytes.map(|bytes| bytes as f64),
            ),
            (
                "erased_through_timestamp_seconds",
                "All that was removed before this time has left the data directory.",
                statistics.erased_through.map(|time| time.seconds()),
            ),
        ] {
            page.family(name, help, &[], value.map(|value| (Vec::new(), value)));
        }

        let of_tables: [(_, _, Figure); 8] = [
            ("stored_items", "Items, expired ones included.", |table| table.expiry.stored_items as f64),
            ("stored_bytes", "The size of those items, as DynamoDB counts it.", |table| {
                table.stored_bytes as f64
            }),
            ("removal_lag_seconds", "How overdue the oldest removal is.", |table| {
                table.expiry.lag_millis as f64 / 1000.0
            }),
            ("removal_backlog_items", "Items that are due, counted up to 100000.", |table| {
                table.backlog as f64
            }),
            ("expiry_held", "1 while expiry is held after a restore.", |table| {
                f64::from(table.expiry.held.is_some())
            }),
            ("evicted_items_total", "Items taken from capped lists.", |table| {
                table.expiry.evicted_items as f64
            }),
            ("suspect_writes_total", "Writes with a suspect TTL value.", |table| {
                table.expiry.suspect_writes as f64
            }),
            ("late_updates_total", "Updates that found their item expired.", |table| {
                table.expiry.late_updates as f64
            }),
        ];
        for (name, help, value) in of_tables {
            page.family(
                name,
                help,
                &["table"],
                statistics.tables.iter().map(|table| (vec![&*table.name], value(table))),
            );
        }
        let removed = statistics.tables.iter().flat_map(|table| {
            table
                .expiry
                .removed_by_rule
                .iter()
                .map(|(rule, count)| (vec![&*table.name, rule.name()], *count as f64))
        });
        page.family(
            "removed_items_total",
            "Items removed because they expired.",
            &["table", "rule"],
            removed,
        );

        let mut text = Vec::new();
        TextEncoder.encode(&page.0.gather(), &mut text).expect(VALID);
        text
    }
}

struct Page(Registry);

impl Page {
    fn add(&self, family: impl Collector + 'static) {
        self.0.register(Box::new(family)).expect(VALID);
    }

    /// A counter if its name says so, and otherwise a gauge.
    fn family<'a>(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
        samples: impl IntoIterator<Item = (Vec<&'a str>, f64)>,
    ) {
        let (options, samples) = (Opts::new(format!("ebbdb_{name}"), help), samples.into_iter());
        if name.ends_with("_total") {
            let counters = CounterVec::new(options, labels).expect(VALID);
            samples.for_each(|(labels, value)| counters.with_label_values(&labels).inc_by(value));
            self.add(counters);
        } else {
            let gauges = GaugeVec::new(options, labels).expect(VALID);
            samples.for_each(|(labels, value)| gauges.with_label_values(&labels).set(value));
            self.add(gauges);
        }
    }
}
