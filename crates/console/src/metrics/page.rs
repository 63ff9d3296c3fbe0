//! The text that Prometheus scrapes.

use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

#[derive(Default)]
pub(super) struct Page(String);

/// A metric's name, its help and the names of its labels.
pub(super) struct Family<const N: usize>(
    pub(super) &'static str,
    pub(super) &'static str,
    pub(super) [&'static str; N],
);

impl Page {
    /// A family whose name ends in `_total` is a counter, and any other a gauge.
    pub(super) fn series<const N: usize>(
        &mut self,
        Family(name, help, labels): Family<N>,
        series: impl IntoIterator<Item = ([String; N], i64)>,
    ) {
        let is_counter = name.ends_with("_total");
        let metrics = series.into_iter().map(|(texts, value)| {
            let mut metric = Metric::from_label(labels.into_iter().zip(texts).map(label).collect());
            let (mut counter, mut gauge) = (Counter::default(), Gauge::default());
            counter.set_value(value as f64);
            gauge.set_value(value as f64);
            metric.set_counter(counter);
            metric.set_gauge(gauge);
            metric
        });
        let mut family = MetricFamily::default();
        family.set_name(name.into());
        family.set_help(help.into());
        family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
        family.set_metric(metrics.collect());
        self.family(family);
    }

    pub(super) fn value(&mut self, name: &'static str, help: &'static str, value: i64) {
        self.series(Family(name, help, []), [([], value)]);
    }

    /// A family without series is left out, as the format has it.
    pub(super) fn family(&mut self, family: MetricFamily) {
        if family.get_metric().is_empty() {
            return;
        }
        let is_sum = family.name().ends_with("_sum");
        let text =
            TextEncoder::new().encode_to_string(&[family]).expect("it has a name and a series");
        // Only an untyped metric may have this suffix, and the encoder cannot write one.
        self.0 += &if is_sum { text.replacen(" gauge\n", " untyped\n", 1) } else { text };
    }

    pub(super) fn into_text(self) -> String {
        self.0
    }
}

fn label((name, text): (&str, String)) -> LabelPair {
    let mut label = LabelPair::default();
    label.set_name(name.into());
    label.set_value(text);
    label
}
