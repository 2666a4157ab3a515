//! The `[input]` configuration table: field mappings, conditions and presets.

use std::collections::BTreeMap;

use regulars_core::customer::{BusinessZone, Currency};
use serde::Deserialize;

use crate::field::InputField;
use crate::timestamp::TimeUnit;

/// The `[input]` configuration table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InputSettings {
    /// The time zone that defines business days.
    pub time_zone: BusinessZone,
    /// If set, records in any other currency are rejected.
    pub currency: Option<Currency>,
    /// The settings for files and for every topic.
    #[serde(flatten)]
    pub source: SourceSettings,
    /// Overrides of `source`, by topic name.
    pub topics: BTreeMap<String, SourceSettings>,
}

/// How the records of one source are decoded. The default is the native format.
///
/// A field selector is a JSON pointer (`/order/total`), a path below `root` (`total`), a Kafka
/// header (`header:ce_time`), or several of those joined by ` + `.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceSettings {
    /// Built-in settings, which the other fields override.
    pub preset: Option<Preset>,
    /// A prefix added to every customer id.
    pub id_prefix: Option<String>,
    /// Pointers to the object that holds the fields; the first that a record has is used.
    pub root: Option<StringList>,
    /// For each field, the selectors to try in order.
    pub fields: BTreeMap<InputField, StringList>,
    /// The unit of amounts. The default is major units.
    pub amount_unit: Option<AmountUnit>,
    /// Minor-unit digits for currencies where the source differs from ISO 4217.
    pub currency_decimals: BTreeMap<Currency, u8>,
    /// If set, string amounts are Kafka Connect binary decimals with this scale.
    pub binary_decimal_scale: Option<u8>,
    /// The unit of numeric timestamps. By default it is inferred from their magnitude.
    pub time_unit: Option<TimeUnit>,
    /// Whether numeric timestamps count from midnight in the business's time zone instead of UTC.
    pub local_epoch: Option<bool>,
    /// A record is decoded only if every selector matches one of its listed values.
    pub keep: Conditions,
    /// A record is filtered out if any selector matches one of its listed values.
    pub drop: Conditions,
    /// A record cancels the purchase with its id if any selector matches.
    pub cancel: Conditions,
    /// A record is a refund if any selector matches.
    pub refund: Conditions,
}

type Conditions = BTreeMap<String, StringList>;

/// Whether amounts are in the currency's major unit (pounds) or minor unit (pence).
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AmountUnit {
    /// Pounds, dollars or yen.
    Major,
    /// Pence or cents. The number of digits depends on the currency.
    Minor,
}

/// Built-in settings for one vendor's events.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// The native format, with no mapping.
    Native,
    /// Segment's e-commerce `track` calls.
    Segment,
    /// RudderStack's `track` calls, which have the same layout as Segment's.
    Rudderstack,
    /// Shopify's order webhooks.
    Shopify,
    /// Square's payment webhooks.
    Square,
    /// Stripe's `charge.*` events.
    Stripe,
    /// Debezium's JSON change events.
    Debezium,
    /// CloudEvents 1.0 with native fields in `data`.
    Cloudevents,
}

impl Preset {
    fn load_settings(self) -> SourceSettings {
        #[derive(Deserialize)]
        struct PresetFile {
            input: SourceSettings,
        }
        let text = match self {
            Preset::Native => return SourceSettings::default(),
            Preset::Segment | Preset::Rudderstack => {
                include_str!("../presets/segment.toml")
            }
            Preset::Shopify => include_str!("../presets/shopify.toml"),
            Preset::Square => include_str!("../presets/square.toml"),
            Preset::Stripe => include_str!("../presets/stripe.toml"),
            Preset::Debezium => include_str!("../presets/debezium.toml"),
            Preset::Cloudevents => include_str!("../presets/cloudevents.toml"),
        };
        toml::from_str::<PresetFile>(text).expect("the built-in presets are valid").input
    }
}

impl InputSettings {
    /// Merges `overrides` into `[input]` and expands presets. A preset in `overrides` replaces
    /// `[input]` instead.
    pub(crate) fn resolve_source(&self, overrides: Option<&SourceSettings>) -> SourceSettings {
        let shared = SourceSettings::default().with_overrides(&self.source);
        match overrides {
            Some(overrides) => shared.with_overrides(overrides),
            None => shared,
        }
    }
}

impl SourceSettings {
    pub(crate) fn with_overrides(self, overrides: &SourceSettings) -> SourceSettings {
        fn merge_maps<K: Ord, V>(
            base: BTreeMap<K, V>,
            overrides: BTreeMap<K, V>,
        ) -> BTreeMap<K, V> {
            base.into_iter().chain(overrides).collect()
        }
        let (base, overrides) =
            (overrides.preset.map_or(self, Preset::load_settings), overrides.clone());
        SourceSettings {
            preset: overrides.preset.or(base.preset),
            id_prefix: overrides.id_prefix.or(base.id_prefix),
            root: overrides.root.or(base.root),
            fields: merge_maps(base.fields, overrides.fields),
            amount_unit: overrides.amount_unit.or(base.amount_unit),
            currency_decimals: merge_maps(base.currency_decimals, overrides.currency_decimals),
            binary_decimal_scale: overrides.binary_decimal_scale.or(base.binary_decimal_scale),
            time_unit: overrides.time_unit.or(base.time_unit),
            local_epoch: overrides.local_epoch.or(base.local_epoch),
            keep: merge_maps(base.keep, overrides.keep),
            drop: merge_maps(base.drop, overrides.drop),
            cancel: merge_maps(base.cancel, overrides.cancel),
            refund: merge_maps(base.refund, overrides.refund),
        }
    }

    /// Whether `field` has at least one selector.
    pub(crate) fn is_mapped(&self, field: InputField) -> bool {
        self.fields.get(&field).is_some_and(|selectors| !selectors.0.is_empty())
    }

    /// Whether the settings select nested JSON values, which table columns cannot represent.
    pub(crate) fn is_nested(&self) -> bool {
        let conditions = [&self.keep, &self.drop, &self.cancel, &self.refund];
        let mut selectors = (self.fields.values().flat_map(|selectors| &selectors.0))
            .chain(conditions.into_iter().flat_map(BTreeMap::keys));
        self.root.is_some()
            || selectors.any(|selector| selector.starts_with('/') || selector.contains(" + "))
    }
}

/// A setting that takes one value or a list. Integers and booleans are converted to strings.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "ScalarOrList")]
pub struct StringList(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text, a whole number, a boolean or a list of them")]
enum ScalarOrList {
    Text(String),
    Number(i64),
    Boolean(bool),
    List(Vec<StringList>),
}

impl From<ScalarOrList> for StringList {
    fn from(parsed: ScalarOrList) -> StringList {
        StringList(match parsed {
            ScalarOrList::Text(text) => vec![text],
            ScalarOrList::Number(number) => vec![number.to_string()],
            ScalarOrList::Boolean(boolean) => vec![boolean.to_string()],
            ScalarOrList::List(lists) => lists.into_iter().flat_map(|list| list.0).collect(),
        })
    }
}
