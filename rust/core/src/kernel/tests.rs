//! The vector pass against its plain scalar twin, on every instruction set that the CPU has.

use super::{
    Band, Breakdown, Rule, Sums, TruthBand,
    angle::atan2,
    compare, error_map,
    mask::is_set,
    region::{Region, count_both},
    wauc::weigh,
};
use crate::{
    Size,
    kernel::simd,
    layout::{BAND, Grid, STRIP, Sample, View, is_known},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

fn length(u: f32, v: f32) -> f32 {
    (u * u + v * v).sqrt()
}

fn error([pu, pv]: [f32; 2], [gu, gv]: [f32; 2]) -> f32 {
    if is_known(pu, pv) && is_known(gu, gv) { length(pu - gu, pv - gv) } else { f32::NAN }
}

/// One pixel at a time, with the additions in the order that the kernel promises.
fn scalar(pixels: &[([f32; 2], [f32; 2], bool)], rule: Rule) -> (Sums, [f64; 3]) {
    let (mut sums, mut totals) = (Sums::default(), [[0.0; 16]; 4]);
    for strip in pixels.chunks(STRIP) {
        let mut lanes = [[0.0; 16]; 4];
        for (index, (pred, [gu, gv], valid)) in strip.iter().copied().enumerate() {
            if !valid || !is_known(gu, gv) {
                continue;
            }
            let (e, m) = (error(pred, [gu, gv]), length(gu, gv));
            let inlier = match rule {
                Rule::Paper => e < 3.0 || e < 0.05 * m,
                // As KITTI's program has it, with a double on the right.
                Rule::Devkit => !(e.is_nan() || (e > 3.0 && f64::from(e / m) > 0.05)),
                Rule::Spring => e <= 3.0 || e <= 0.05 * m,
                Rule::Raft => !(e.is_nan() || (e > 3.0 && e / m > 0.05)),
            };
            sums.pixels += 1;
            sums.outliers += u64::from(!inlier);
            sums.bad
                .iter_mut()
                .zip([1.0, 3.0, 5.0])
                .for_each(|(bad, limit)| *bad += u64::from(e.is_nan() || e > limit));
            lanes.iter_mut().zip([e, gu, gv, m]).for_each(|(lanes, value)| lanes[index % 16] += value);
        }
        totals
            .as_flattened_mut()
            .iter_mut()
            .zip(lanes.as_flattened())
            .for_each(|(total, lane)| *total += f64::from(*lane));
    }
    let [error, u, v, speed] = totals.map(|lanes| lanes.iter().sum());
    (Sums { error, ..sums }, [u, v, speed])
}

fn pixel(share_valid: f64) -> impl Strategy<Value = ([f32; 2], [f32; 2], bool)> {
    let odd = || prop::sample::select(vec![f32::NAN, f32::INFINITY, -1e10, 1e9, 2e8]);
    let flows = prop_oneof![
        900 => ([-90f32..90.0, -90f32..90.0], [-5f32..5.0, -5f32..5.0]).prop_map(|([u, v], [du, dv])| ([u + du, v + dv], [u, v])),
        90 => (0..8, 0..7).prop_map(|(speed, error)| ([(20 * speed + error) as f32, 0.0], [20.0 * speed as f32, 0.0])),
        2 => odd().prop_map(|value| ([1.0, 2.0], [3.0, value])),
        1 => odd().prop_map(|value| ([value, 2.0], [value, 4.0])),
        1 => odd().prop_map(|value| ([value, 2.0], [3.0, 4.0])),
    ];
    (flows, prop::bool::weighted(share_valid)).prop_map(|((pred, gt), valid)| (pred, gt, valid))
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_pass_equals_its_twin(
        pixels in prop_oneof![Just(0.999), Just(0.3)].prop_flat_map(|share| prop::collection::vec(pixel(share), 1..1500)),
        rule in 0..4usize,
        marked: bool,
        shrink in prop::sample::select(vec![1.0, 0.3, 0.1]),
    ) {
        let rule = [Rule::Paper, Rule::Devkit, Rule::Spring, Rule::Raft][rule];
        // Strips without large errors take a shorter way.
        let shrunk = |pred: [f32; 2], gt: [f32; 2]| if shrink == 1.0 { pred } else { [0, 1].map(|at| gt[at] + shrink * (pred[at] - gt[at])) };
        let pixels: Vec<_> = pixels.into_iter().map(|(pred, gt, valid)| (shrunk(pred, gt), gt, valid)).collect();
        let (pred, gt): (Vec<_>, Vec<_>) = pixels.iter().map(|(pred, gt, _)| (*pred, *gt)).unzip();
        let mut valid = [u16::MAX; BAND / 16];
        for (index, (_, _, is_valid)) in pixels.iter().enumerate() {
            valid[index / 16] ^= u16::from(!is_valid) << (index % 16);
        }
        let grid = Grid::interleaved(Sample::F32, Size { width: pixels.len(), height: 1 }, 2);
        let [pred, gt] = [&pred, &gt].map(|flow| View::new(bytemuck::cast_slice(flow), grid));
        let band = Band { pred, gt: [gt], pixels: 0..pixels.len(), valid: Some(&valid), rule, caps: None };
        let errors: Vec<_> = pixels.iter().map(|(pred, gt, valid)| if *valid { error(*pred, *gt) } else { f32::NAN }).collect();
        for level in simd::names() {
            simd::choose(level);
            let mut map = vec![0f32; pixels.len()];
            error_map(&band, &mut map);
            prop_assert_eq!(format!("{map:?}"), format!("{errors:?}"));
            // As text, which is exact and in which NaN equals NaN.
            let (sums, truth_sums) = scalar(&pixels, rule);
            prop_assert_eq!(format!("{:?}", compare::<f32>(&band)), format!("{sums:?}"));
            let (truth, mut kept) = (TruthBand::of::<f32, 1>(&band, &[10.0, 40.0]).unwrap(), vec![0f32; pixels.len().next_multiple_of(STRIP)]);
            let (mut scored, mut inliers) = (Region::EMPTY, [u16::MAX; BAND / 16]);
            scored.set(pixels.len().div_ceil(STRIP), [&truth.scored; 2], &[0; BAND / 16]);
            prop_assert_eq!(scored.pixels, sums.pixels);
            let regions = vec![(&scored, Default::default())];
            let within = vec![(2.0, [u16::MAX; BAND / 16])];
            let mut breakdown = Breakdown { errors: &mut kept, regions, wauc: vec![], inliers: marked.then_some(&mut inliers), within };
            let found = Sums { pixels: sums.pixels, ..breakdown.compare(&band, &truth) };
            let within = breakdown.within[0].1;
            let in_region = breakdown.regions[0].1.value();
            prop_assert_eq!(format!("{:?}", (found, truth.sums, in_region)), format!("{:?}", (sums, truth_sums, sums.error)));
            prop_assert!(!marked || scored.pixels - count_both(&scored.bits, &inliers) == sums.outliers);
            for (index, (_, [u, v], valid)) in pixels.iter().enumerate() {
                let scored = *valid && is_known(*u, *v);
                prop_assert_eq!(is_set(&truth.scored, index), scored);
                prop_assert!(!scored || is_set(&within, index) == (errors[index] <= 2.0));
                prop_assert_eq!(format!("{:?}", kept[index]), format!("{:?}", if scored { errors[index] } else { 0.0 }));
                prop_assert!(!scored || truth.slower.each_ref().map(|bits| is_set(bits, index)) == [10.0, 40.0].map(|edge| length(*u, *v) < edge));
            }
        }
    }

    #[test]
    fn wauc_is_exact_beside_each_threshold(step in 0..103, nudge in -2..=2) {
        let error = f32::from_bits((step as f32 / 20.0).to_bits().saturating_add_signed(nudge));
        let mut weights = [0.0; STRIP];
        fearless_simd::dispatch!(simd::level(), simd => _ = weigh(simd, &[error; STRIP], &mut weights));
        let passed = (1..=100).filter(|i| f64::from(error) <= f64::from(*i) / 20.0);
        prop_assert_eq!(weights[0], passed.map(|i| 2 * (101 - i)).sum::<i32>() as f32);
    }

    #[test]
    fn atan2_is_accurate(y in -1f32..1.0, x in -1f32..1.0, exponent in -30..30) {
        let y = y * 2f32.powi(exponent);
        let exact = f64::from(y).atan2(x.into());
        prop_assert!((f64::from(atan2(y, x)) - exact).abs() <= 1e-6 * exact.abs());
    }
}
