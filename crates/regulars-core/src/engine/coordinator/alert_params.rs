//! Decides whether alerts can be evaluated, and which locations have delayed data.

use compact_str::CompactString;

use super::Coordinator;
use super::source_delay::SourceVolume;
use crate::engine::context::EngineContext;
use crate::engine::message::{AlertEvaluationParams, DelayedLocations};
use crate::engine::scoring::{LocationCounts, ModelSnapshot};
use crate::engine::state::RoundSnapshot;

impl Coordinator {
    /// Returns `None` while any customer's visits may be missing: during a backfill, or while an
    /// input partition is delayed.
    pub(super) fn compute_alert_params(
        &mut self,
        snapshot: &RoundSnapshot,
        locations: &LocationCounts,
        model_snapshot: &ModelSnapshot,
        context: &EngineContext,
    ) -> Option<AlertEvaluationParams> {
        let (state, day) = (&mut self.state, snapshot.watermark_day);
        let grace_days = context.settings.alerts.source_grace.0;
        let source = |daily_counts| SourceVolume {
            daily_counts,
            calendar: &model_snapshot.closed_days,
            grace_days,
        };
        let inputs = state
            .input_counts
            .iter()
            .filter(|(_, daily_counts)| source(daily_counts).is_input_delayed(day));
        state.delayed_inputs = inputs.map(|(input, _)| input.clone()).collect();

        let mut delayed_locations = DelayedLocations::default();
        let previous_counts = std::mem::take(&mut self.latest_location_counts);
        state.delayed_locations.clear();
        for (&location, (name, daily_counts)) in locations {
            if source(daily_counts).is_location_delayed(day) {
                delayed_locations.low_volume.push(location);
                state.delayed_locations.extend(name.as_ref().map(CompactString::to_string));
            }
            // A location that uploads in batches is known to be complete only just after an upload.
            if let Some(latest) =
                daily_counts.days().next_back().filter(|(last, _)| day - *last <= grace_days)
            {
                self.latest_location_counts.insert(location, latest);
                if previous_counts.get(&location).is_none_or(|&previous| previous == latest) {
                    delayed_locations.without_new_events.push(location);
                }
            }
        }

        let is_live = day > state.alerts_suppressed_through;
        let alert_after = is_live.then(|| context.backfill_cutoff_day());
        (!snapshot.is_backfilling && (state.delayed_inputs.is_empty() || !is_live))
            .then_some(AlertEvaluationParams { day, alert_after, delayed_locations })
    }
}
