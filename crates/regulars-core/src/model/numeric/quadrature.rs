//! Integrals of products of Lomax survival functions. The Pareto/NBD literature writes them as
//! Gauss hypergeometric functions, whose series overflow or converge slowly for frequent customers.

/// Gauss-Legendre rules on [-1, 1]: the positive nodes and their weights.
const FOUR_POINTS: [(f64, f64); 2] = [
    (0.339_981_043_584_856_3, 0.652_145_154_862_546_1),
    (0.861_136_311_594_052_6, 0.347_854_845_137_453_8),
];
const EIGHT_POINTS: [(f64, f64); 4] = [
    (0.183_434_642_495_649_8, 0.362_683_783_378_362),
    (0.525_532_409_916_329, 0.313_706_645_877_887_3),
    (0.796_666_477_413_626_7, 0.222_381_034_453_374_5),
    (0.960_289_856_497_536_3, 0.101_228_536_290_376_3),
];

/// `(1 + t / scale) ^ -shape`: the probability that an event with a gamma-distributed rate has not
/// occurred by `t`.
#[derive(Clone, Copy, Debug)]
pub struct LomaxSurvival {
    pub scale: f64,
    pub shape: f64,
}

impl LomaxSurvival {
    #[inline]
    pub fn ln_at(self, t: f64) -> f64 {
        -self.shape * (t / self.scale).ln_1p()
    }

    /// The rate of the event at `t`, given that it has not happened.
    #[inline]
    pub fn hazard_at(self, t: f64) -> f64 {
        self.shape / (self.scale + t)
    }

    /// The survival function of the remaining time, given survival to `t`.
    #[inline]
    pub fn conditional_on(self, t: f64) -> LomaxSurvival {
        LomaxSurvival { scale: self.scale + t, ..self }
    }
}

/// Calls `on_node(t, weight, logs)` so that the sum of `weight * g(t)` is the integral from 0 to
/// `end` of `g` times the product of `survivals`, to about ten digits for a `g` as smooth as a
/// hazard. `logs` holds the logarithm of each survival function at `t`.
#[inline]
pub fn integrate_survivals<const N: usize>(
    survivals: [LomaxSurvival; N],
    end: f64,
    mut on_node: impl FnMut(f64, f64, [f64; N]),
) {
    const NEGLIGIBLE_LOG: f64 = -45.0;
    let nearest_pole =
        survivals.iter().fold(f64::INFINITY, |nearest, survival| nearest.min(survival.scale));
    let (mut from, mut ln_integrand) = (0.0, 0.0);
    while from < end && ln_integrand > NEGLIGIBLE_LOG {
        // The log integrand falls by at most 5 over a panel, which is also narrower than its
        // distance from the nearest pole.
        let total_hazard: f64 = survivals.iter().map(|survival| survival.hazard_at(from)).sum();
        let max_width = (5.0 / total_hazard).min(0.6 * (nearest_pole + from));
        let to = end.min(from + max_width);
        let half_width = (to - from) / 2.0;
        let rule: &[_] = if half_width < max_width / 16.0 { &FOUR_POINTS } else { &EIGHT_POINTS };
        for &(offset, weight) in rule {
            for t in [from + half_width * (1.0 - offset), from + half_width * (1.0 + offset)] {
                let logs = survivals.map(|survival| survival.ln_at(t));
                ln_integrand = logs.iter().sum();
                on_node(t, half_width * weight * ln_integrand.exp(), logs);
            }
        }
        from = to;
    }
}

/// The nodes and weights of a four-point rule from 0 to `end`, for a small smooth correction.
pub fn coarse_nodes(end: f64) -> impl Iterator<Item = (f64, f64)> {
    let half_width = end / 2.0;
    let pair = move |(offset, weight): (f64, f64)| {
        [1.0 - offset, 1.0 + offset].map(|position| (half_width * position, half_width * weight))
    };
    FOUR_POINTS.into_iter().flat_map(pair)
}
