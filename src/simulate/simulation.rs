//! A business's sales in time order, and the hidden states that generated them.

use std::sync::Arc;

use regulars_core::customer::{Day, Event};

use super::customer_process::{CustomerProcess, SimulationContext};
use super::{Business, Sale, SaleWriter, SimulatedMember, SimulationSettingError};

/// Enough replicates to estimate the true lift to about 0.002.
const LIFT_REPLICATE_COUNT: usize = 100_000;

/// A validated [`Business`], from which sales and hidden states can be generated repeatedly.
#[derive(Clone, Debug)]
pub struct Simulation(Arc<SimulationContext>);

/// A customer's true state, which the models estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HiddenState {
    /// The first visit is on a later day.
    NotAcquired,
    /// The next visit is due after an ordinary gap.
    Active,
    /// No visit occurs until the customer returns to the active state.
    Dormant,
}

impl Business {
    /// Creates the simulation. Fails if a setting is out of range.
    pub fn simulate(&self) -> Result<Simulation, SimulationSettingError> {
        Ok(Simulation(Arc::new(SimulationContext::new(self.clone())?)))
    }
}

impl Simulation {
    /// The simulated settings.
    pub fn business(&self) -> &Business {
        &self.0.business
    }

    /// Every sale in time order, generated lazily. Memory is proportional to the customer count.
    pub fn sales(&self) -> Sales {
        let mut sales = Sales {
            context: self.0.clone(),
            processes: self.create_processes().collect(),
            customers_by_day: vec![Vec::new(); self.business().days as usize],
            completed_day_count: 0,
            current_day_sales: Vec::new(),
            sale_count: 0,
        };
        (0..self.business().customers).for_each(|customer| sales.schedule_next_visit(customer));
        sales
    }

    /// The sales, as a decoder would read them.
    pub fn events(&self) -> impl Iterator<Item = Event> + use<> {
        let writer = self.writer();
        self.sales().map(move |sale| writer.to_event(&sale))
    }

    /// A writer that converts this business's sales to events, JSON or CSV.
    pub fn writer(&self) -> SaleWriter {
        SaleWriter::new(self.business())
    }

    /// The state at the end of `day`, a day of the log. A customer is active on the day of a visit.
    pub fn state_on(&self, customer: u32, day: Day) -> HiddenState {
        let mut process = CustomerProcess::new(&self.0, customer);
        let day_end = self.0.clock.day_start_time(day + 1);
        let mut last_visit = None;
        while process.next_time < day_end {
            last_visit = process.simulate_visit(&self.0).map(|sale| sale.day);
        }
        match last_visit {
            None => HiddenState::NotAcquired,
            Some(last) if last < day && process.active_from > day_end => HiddenState::Dormant,
            Some(_) => HiddenState::Active,
        }
    }

    /// Everyone who has joined the programme by the log's end.
    pub fn members(&self) -> impl Iterator<Item = SimulatedMember> {
        self.create_processes().zip(0..).filter_map(|(mut process, customer)| {
            while process.joined.is_none() && process.simulate_visit(&self.0).is_some() {}
            Some(SimulatedMember { customer, joined: process.joined? })
        })
    }

    /// The relative change that the programme causes in the automatically enrolled members' total
    /// value, before rewards, with each member starting just after a visit. `None` if there are no
    /// such members.
    pub fn true_lift(&self, horizon_days: i32, yearly_discount_rate: f64) -> Option<f64> {
        let programme = self.business().programme.as_ref()?;
        let automatic = self.members().filter(|member| member.joined == programme.launch);
        let members: Vec<CustomerProcess> = automatic
            .take(LIFT_REPLICATE_COUNT)
            .map(|member| CustomerProcess::new(&self.0, member.customer))
            .collect();
        let replicates_per_member = LIFT_REPLICATE_COUNT.checked_div(members.len())?;
        let total = |effects| {
            let mut value = 0.0;
            for member in &members {
                for mut process in (0..replicates_per_member)
                    .map(|replicate| member.fork_at_time_zero(replicate as u64))
                {
                    loop {
                        process.draw_next_visit(&self.0, self.business().last_day(), effects);
                        if process.next_time > f64::from(horizon_days) {
                            break;
                        }
                        let years = process.next_time / 365.25;
                        value += process.spend * (-yearly_discount_rate * years).exp();
                    }
                }
            }
            value
        };
        Some(total(Some((programme, 0.0))) / total(None) - 1.0)
    }

    fn create_processes(&self) -> impl Iterator<Item = CustomerProcess> {
        (0..self.business().customers).map(|customer| CustomerProcess::new(&self.0, customer))
    }
}

/// See [`Simulation::sales`].
pub struct Sales {
    context: Arc<SimulationContext>,
    processes: Vec<CustomerProcess>,
    /// For each day, the customers whose next visit falls on it.
    customers_by_day: Vec<Vec<u32>>,
    completed_day_count: usize,
    /// Latest first.
    current_day_sales: Vec<Sale>,
    sale_count: u64,
}

impl Sales {
    fn schedule_next_visit(&mut self, customer: u32) {
        if let Some((day, _)) =
            self.context.clock.find_day(self.processes[customer as usize].next_time)
        {
            self.customers_by_day[(day - self.context.business.start) as usize].push(customer);
        }
    }
}

impl Iterator for Sales {
    type Item = Sale;

    fn next(&mut self) -> Option<Sale> {
        while self.current_day_sales.is_empty() {
            for customer in std::mem::take(self.customers_by_day.get_mut(self.completed_day_count)?)
            {
                self.current_day_sales
                    .extend(self.processes[customer as usize].simulate_visit(&self.context));
                self.schedule_next_visit(customer);
            }
            self.current_day_sales
                .sort_unstable_by_key(|sale| std::cmp::Reverse((sale.second, sale.customer)));
            self.completed_day_count += 1;
        }
        self.sale_count += 1;
        self.current_day_sales.pop().map(|sale| Sale { number: self.sale_count, ..sale })
    }
}
