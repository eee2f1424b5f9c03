use agentops_eval::results::stats::{Counts, ExactTest, Passes, kappa, wilson};
use proptest::prelude::*;

fn passes(most: u32) -> impl Strategy<Value = Passes> {
    (1..=most).prop_flat_map(|samples| (0..=samples).prop_map(move |passed| Passes { passed, samples }))
}

/// Every way to choose `k` of `n` samples, as bit sets.
fn choices(n: u32, k: u32) -> Vec<u32> {
    (0..1_u32 << n).filter(|set| set.count_ones() == k).collect()
}

fn counts() -> impl Strategy<Value = Counts> {
    (passes(3), passes(3)).prop_map(|(baseline, candidate)| Counts { baseline, candidate })
}

fn weight(pooled: Passes) -> usize {
    1 + pooled.passed as usize % 3
}

/// Deals each case's samples to the two runs in every possible way.
fn enumerated_p(cases: &[Counts]) -> f64 {
    let mut totals = vec![0];
    let mut observed = 0;
    for case in cases {
        let weight = weight(case.pooled()) as u32;
        let passing = (1 << case.pooled().passed) - 1;
        let deals = choices(case.pooled().samples, case.candidate.samples);
        let with_each_deal = |total: &u32| {
            let total = *total;
            deals
                .iter()
                .map(move |set| total + weight * (set & passing).count_ones())
        };
        totals = totals.iter().flat_map(with_each_deal).collect();
        observed += weight * case.candidate.passed;
    }
    totals.iter().filter(|total| **total <= observed).count() as f64 / totals.len() as f64
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_p_value_equals_an_enumeration(cases in prop::collection::vec(counts(), 1..5)) {
        let p_worse = ExactTest::of(&cases, weight).p_worse;
        prop_assert!((p_worse - enumerated_p(&cases)).abs() < 1e-12);
        prop_assert!((cases[0].p_worse() - enumerated_p(&cases[..1])).abs() < 1e-12);
        let swapped: Vec<_> = cases.iter().map(|case| Counts { baseline: case.candidate, candidate: case.baseline }).collect();
        prop_assert!((p_worse - ExactTest::of(&swapped, weight).p_better).abs() < 1e-12);
    }

    #[test]
    fn pass_at_k_and_pass_hat_k_equal_an_enumeration(case in passes(8), k in 1..=8_u32) {
        let k = k.min(case.samples);
        let (draws, passing) = (choices(case.samples, k), (1 << case.passed) - 1);
        let share = |holds: &dyn Fn(u32) -> bool| draws.iter().filter(|set| holds(**set)).count() as f64 / draws.len() as f64;
        prop_assert!((case.any_of(k) - share(&|set| set & passing != 0)).abs() < 1e-12);
        prop_assert!((case.all_of(k) - share(&|set| set & passing == set)).abs() < 1e-12);
    }

    #[test]
    fn a_percentage_equals_the_share_that_it_names(tenths in 0..=1000_u32) {
        let rate: agentops_eval::setting::Rate = format!("{}.{}%", tenths / 10, tenths % 10).parse().unwrap();
        prop_assert_eq!(rate.get(), f64::from(tenths) / 1000.0);
    }

    #[test]
    fn an_interval_holds_its_share(case in passes(500)) {
        let [low, high] = wilson(case.rate(), case.samples as usize);
        prop_assert!(0.0 <= low && low <= case.rate() && case.rate() <= high && high <= 1.0);
    }

    #[test]
    fn kappa_is_agreement_beyond_chance(table in prop::array::uniform2(prop::array::uniform2(1..30_usize))) {
        let n = table.as_flattened().iter().sum::<usize>() as f64;
        let chance: f64 = (0..2).map(|at| (table[at][0] + table[at][1]) as f64 * (table[0][at] + table[1][at]) as f64 / n / n).sum();
        prop_assert!((kappa(table).unwrap() - ((table[0][0] + table[1][1]) as f64 / n - chance) / (1.0 - chance)).abs() < 1e-12);
    }
}
