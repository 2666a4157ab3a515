//! The `keep`, `drop`, `cancel` and `refund` conditions.

use crate::SourceSettings;

#[derive(Clone, Copy, PartialEq)]
pub enum ConditionEffect {
    Keep,
    Drop,
    Cancel,
    Refund,
}

#[derive(Clone)]
pub struct Condition<Selector> {
    pub effect: ConditionEffect,
    pub selector: Selector,
    values: Vec<String>,
}

impl<Selector> Condition<Selector> {
    pub fn compile_all<E>(
        source: &SourceSettings,
        mut compile_selector: impl FnMut(&str) -> Result<Selector, E>,
    ) -> Result<Vec<Self>, E> {
        let tables = [
            (ConditionEffect::Keep, &source.keep),
            (ConditionEffect::Drop, &source.drop),
            (ConditionEffect::Cancel, &source.cancel),
            (ConditionEffect::Refund, &source.refund),
        ];
        let mut conditions = Vec::new();
        for (effect, table) in tables {
            // An empty list disables a preset's condition.
            for (selector, values) in table.iter().filter(|(_, values)| !values.0.is_empty()) {
                conditions.push(Condition {
                    effect,
                    selector: compile_selector(selector)?,
                    values: values.0.clone(),
                });
            }
        }
        Ok(conditions)
    }

    /// `*` matches any value, and the empty string matches a missing value.
    #[inline]
    pub fn is_met_by(&self, text: Option<&str>) -> bool {
        self.values.iter().any(|value| match text {
            Some(text) => value.eq_ignore_ascii_case(text) || value == "*",
            None => value.is_empty(),
        })
    }
}
