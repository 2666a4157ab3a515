//! Quoted, not measured by this benchmark: on each public log, the lowest RMSE of any model in
//! lifetimes, pymc-marketing, CLVTools, BTYD and BTYDplus, picked with hindsight.

pub struct PeerResult {
    /// The file's name, without `.csv`.
    pub log: &'static str,
    pub cutoff: &'static str,
    pub end: &'static str,
    /// The RMSE of visit days per customer known at the cutoff.
    pub rmse: f64,
    pub revenue_rmse: Option<f64>,
}

const fn peer_result(
    log: &'static str,
    [cutoff, end]: [&'static str; 2],
    rmse: f64,
    revenue_rmse: Option<f64>,
) -> PeerResult {
    PeerResult { log, cutoff, end, rmse, revenue_rmse }
}

pub const BEST_RESULTS: [PeerResult; 6] = [
    peer_result("cdnow_sample", ["1997-09-30", "1998-06-30"], 1.6028, Some(71.95)),
    peer_result("online_retail", ["2011-05-31", "2011-12-09"], 2.5965, Some(5720.21)),
    peer_result("online_retail_ii", ["2010-11-30", "2011-12-09"], 3.6710, Some(4343.49)),
    peer_result("grocery", ["2006-12-31", "2007-12-30"], 3.1503, None),
    peer_result("salon", ["2018-05-22", "2018-07-29"], 1.1101, Some(108.26)),
    peer_result("coffee_vending", ["2024-09-10", "2025-03-23"], 2.6137, Some(111.67)),
];
