//! Gives expected calls each a call of their own.

use std::ops::Range;

/// What one entry of `tools` asks for.
pub struct Demand {
    /// The places of the calls that fit it, in rising order.
    pub fitting: Vec<usize>,
    pub times: usize,
}

pub struct Pairing<'a> {
    demands: &'a [Demand],
    /// The demand that each call serves.
    pub owners: Vec<Option<usize>>,
    /// The first demand that did not get all its calls.
    pub unmet: Option<usize>,
}

impl<'a> Pairing<'a> {
    fn empty(demands: &'a [Demand], calls: usize) -> Self {
        Self {
            demands,
            owners: vec![None; calls],
            unmet: None,
        }
    }

    /// Pairs as many calls as can be paired.
    pub fn in_any_order(demands: &'a [Demand], calls: usize) -> Self {
        let mut pairing = Self::empty(demands, calls);
        for (at, demand) in demands.iter().enumerate() {
            if !(0..demand.times).all(|_| pairing.add(at, 0..calls)) {
                pairing.unmet.get_or_insert(at);
            }
        }
        pairing
    }

    /// Meets the demands one after another. The calls of one batch have no order among themselves.
    pub fn in_order(demands: &'a [Demand], calls: usize, batches: &[Range<usize>]) -> Self {
        let mut pairing = Self::empty(demands, calls);
        // Staying in a batch for as long as it can serve never harms a later demand.
        let mut batches = batches.iter().peekable();
        for (at, demand) in demands.iter().enumerate() {
            let mut missing = demand.times;
            while missing > 0 {
                let Some(&batch) = batches.peek() else {
                    pairing.unmet = Some(at);
                    return pairing;
                };
                if pairing.add(at, batch.clone()) {
                    missing -= 1;
                } else {
                    batches.next();
                }
            }
        }
        pairing
    }

    fn add(&mut self, demand: usize, within: Range<usize>) -> bool {
        self.augment(demand, &within, &mut vec![false; self.demands.len()])
    }

    /// Finds one more call for `demand`, moving earlier pairs aside if it must (Kuhn's augmenting path).
    fn augment(&mut self, demand: usize, within: &Range<usize>, tried: &mut [bool]) -> bool {
        tried[demand] = true;
        let fitting = &self.demands[demand].fitting;
        let place_of = |bound: usize| fitting.partition_point(|&call| call < bound);
        let candidates = &fitting[place_of(within.start)..place_of(within.end)];

        if let Some(&free) = candidates.iter().find(|&&call| self.owners[call].is_none()) {
            self.owners[free] = Some(demand);
            return true;
        }
        for &call in candidates {
            if let Some(owner) = self.owners[call]
                && !tried[owner]
                && self.augment(owner, within, tried)
            {
                self.owners[call] = Some(demand);
                return true;
            }
        }
        false
    }
}
