//! How the 5% of false alarms that a comparison may raise are shared among its tests.

/// Harm spread over many cases, once no more samples will come.
pub const SPREAD: f64 = 0.032;

/// The same after a round of `repeat: auto`, while more could come. Over all rounds these add up to 0.8%.
pub fn after_round(round: usize) -> f64 {
    0.008 / (round * (round + 1)) as f64
}

/// Cases that no longer pass, all together. As much again goes to every other way in which one case can get worse.
pub const SINGLE_CASES: f64 = 0.005;

/// One case of an agent that never varies. Such an agent gives the other tests no noise to mistake, so this takes
/// their share.
pub const STEADY_AGENT: f64 = 0.03;
