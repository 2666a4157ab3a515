//! The input of a study: each customer's visits and membership.

use hashbrown::HashMap;

use super::LiftError;
use crate::customer::{
    Action, BusinessZone, Calendar, CustomerId, Day, Event, History, Money, PurchaseKind,
};
use crate::engine::{CustomerBase, CustomerBaseBuilder, EngineSettings};

/// Every customer's visits and join date. Built by [`VisitLogBuilder`].
#[derive(Clone, Debug)]
pub struct VisitLog {
    /// The customers, in an order that is independent of their behaviour.
    pub customers: Vec<LoggedCustomer>,
    /// The days on which the business was open.
    pub calendar: Calendar,
    /// The last day that the log covers.
    pub last_day: Day,
    /// The number of ids in the member list that have no visit.
    pub unmatched_member_count: usize,
}

/// One customer in a [`VisitLog`].
#[derive(Clone, Debug, PartialEq)]
pub struct LoggedCustomer {
    /// The day on which the customer joined the programme, or `None` for a non-member.
    pub joined: Option<Day>,
    /// At most one visit per day, oldest first; never empty.
    pub visits: Vec<LoggedVisit>,
}

/// One customer's purchases on one day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoggedVisit {
    /// The day of the visit.
    pub day: Day,
    /// The amount paid, minus refunds made before the next visit; `None` if the visit has no
    /// amount.
    pub net_spend: Option<f64>,
    /// The total discount, as a non-negative amount.
    pub discount: f64,
    /// Whether a reward was redeemed.
    pub used_reward: bool,
    /// Whether a product was bought.
    pub bought_product: bool,
}

impl LoggedVisit {
    /// Returns the spend before discounts, or `None` if the visit has no amount.
    pub fn gross_spend(&self) -> Option<f64> {
        self.net_spend.map(|net| net + self.discount)
    }
}

impl LoggedCustomer {
    /// Returns whether the customer was enrolled by `launch`, and so did not choose when to join.
    pub(super) fn is_automatic(&self, launch: Day) -> bool {
        self.joined.is_some_and(|joined| joined <= launch)
    }
}

/// The fields of a purchase that the study needs and a ledger does not store.
#[derive(Clone, Copy, Debug, Default)]
pub struct PurchaseAttributes {
    /// The discount. Its sign is ignored.
    pub discount: Money,
    /// Whether a reward was redeemed.
    pub reward: bool,
    /// Whether a product was bought.
    pub product: bool,
}

/// Builds a [`VisitLog`] from events in any order.
///
/// Each attribute is stored as the amount in a separate set of ledgers, so revisions,
/// cancellations, merges and erasures apply to it exactly as they apply to its purchase.
pub struct VisitLogBuilder {
    purchase_ledgers: CustomerBaseBuilder,
    /// The ledgers of discounts, rewards and products, in that order.
    attribute_ledgers: [CustomerBaseBuilder; 3],
    merged_into: HashMap<CustomerId, CustomerId>,
}

impl VisitLogBuilder {
    /// Creates an empty builder that assigns events to days in `zone`.
    pub fn new(zone: BusinessZone) -> VisitLogBuilder {
        let [purchase_ledgers, attribute_ledgers @ ..] =
            [(); 4].map(|()| CustomerBaseBuilder::new(zone.clone()));
        VisitLogBuilder { purchase_ledgers, attribute_ledgers, merged_into: HashMap::new() }
    }

    /// Adds an event. `attributes` is ignored unless the event is a purchase.
    pub fn add_event(&mut self, event: Event, attributes: PurchaseAttributes) {
        // Some sources write discounts as negative amounts.
        let discount = Money(attributes.discount.0.abs());
        let amounts = [discount, Money(attributes.reward.into()), Money(attributes.product.into())];
        for (ledgers, amount) in self.attribute_ledgers.iter_mut().zip(amounts) {
            let mut copy = event.clone();
            if let Action::Purchase { purchase, .. } = &mut copy.action {
                let is_counted = purchase.is_visit() && amount > Money::ZERO;
                if !is_counted && purchase.id.is_none() {
                    continue;
                }
                purchase.kind =
                    if is_counted { PurchaseKind::Amount(amount) } else { PurchaseKind::Cancelled };
            }
            ledgers.add_event(copy);
        }
        if let Action::Merge { into } = &event.action {
            self.merged_into.insert(event.customer.clone(), into.clone());
        }
        self.purchase_ledgers.add_event(event);
    }

    /// Applies any buffered events and returns the purchase ledgers.
    pub fn purchase_ledgers(&mut self) -> &CustomerBase {
        self.purchase_ledgers.flush_events()
    }

    /// Builds the log through `last_day`. `members` has each member's id and join date; if a
    /// customer is listed more than once, the earliest date is used.
    ///
    /// Fails if there is no visit, if `members` is empty, or if none of its ids has a visit.
    pub fn finish(
        self,
        members: &[(CustomerId, Day)],
        last_day: Day,
        settings: &EngineSettings,
    ) -> Result<VisitLog, LiftError> {
        let purchases = self.purchase_ledgers.finish();
        let (calendar, histories) =
            (purchases.build_calendar(last_day, settings), purchases.collect_histories(last_day));
        drop(purchases);
        let example_id = &histories.first().ok_or(LiftError::NoVisits)?.0;
        let index_by_id: HashMap<&CustomerId, usize> = histories
            .iter()
            .enumerate()
            .map(|(customer_index, (id, _))| (id, customer_index))
            .collect();
        let mut customers: Vec<_> =
            histories.iter().map(|(_, history)| to_logged_customer(history)).collect();

        let setters: [fn(&mut LoggedVisit, Money); 3] = [
            |visit, attribute| visit.discount = attribute.units(),
            |visit, _| visit.used_reward = true,
            |visit, _| visit.bought_product = true,
        ];
        for (ledgers, set_attribute) in self.attribute_ledgers.into_iter().zip(setters) {
            for (id, attribute_history) in ledgers.finish().collect_histories(last_day) {
                let Some(&customer_index) = index_by_id.get(&id) else { continue };
                let visits = &mut customers[customer_index].visits;
                for attribute in attribute_history.visits {
                    if let Ok(index) =
                        visits.binary_search_by_key(&attribute.day, |visit| visit.day)
                    {
                        set_attribute(&mut visits[index], attribute.spend.unwrap_or_default());
                    }
                }
            }
        }

        let mut unmatched_member_count = 0;
        for (id, day) in members {
            let aliases = std::iter::successors(Some(id), |id| self.merged_into.get(*id));
            match aliases.take(MAX_ALIAS_CHAIN_LENGTH).find_map(|id| index_by_id.get(id)) {
                Some(&customer_index) => {
                    let joined = customers[customer_index].joined.get_or_insert(*day);
                    *joined = (*joined).min(*day);
                }
                None => unmatched_member_count += 1,
            }
        }
        let (member, _) = members.first().ok_or(LiftError::EmptyMemberList)?;
        if unmatched_member_count == members.len() {
            let (member, customer) = (member.clone(), example_id.clone());
            return Err(LiftError::NoIdMatches { id_count: members.len(), member, customer });
        }
        Ok(VisitLog { customers, calendar, last_day, unmatched_member_count })
    }
}

/// Bounds alias resolution, because merges can form a cycle.
const MAX_ALIAS_CHAIN_LENGTH: usize = 64;

fn to_logged_customer(history: &History) -> LoggedCustomer {
    let without_attributes = history.visits.iter().map(|visit| LoggedVisit {
        day: visit.day,
        net_spend: visit.spend.map(Money::units),
        discount: 0.0,
        used_reward: false,
        bought_product: false,
    });
    let mut visits: Vec<LoggedVisit> = without_attributes.collect();
    for &(day, refund) in &history.refunds {
        let preceding_count = visits.partition_point(|visit| visit.day <= day);
        if let Some(net) =
            visits[..preceding_count].iter_mut().rev().find_map(|visit| visit.net_spend.as_mut())
        {
            *net += refund.units();
        }
    }
    LoggedCustomer { joined: None, visits }
}
