//! Vector operations written for auto-vectorisation. The order of every sum is fixed, so results
//! are the same on every machine. Every function is inlined, so that it uses the SIMD instruction
//! set that its caller was compiled for.

use std::array::from_fn;
use std::hint::black_box;
use std::ops::{Add, AddAssign, Mul};

pub type ClassVector<const K: usize> = [f32; K];

const SIMD_WIDTH: usize = 16;

#[inline(always)]
pub fn add_scaled<T: Copy + AddAssign + Mul<Output = T>>(totals: &mut [T], scale: T, terms: &[T]) {
    for (total, &term) in totals.iter_mut().zip(terms) {
        *total += scale * term;
    }
}

#[inline(always)]
pub fn dot_product<T: Copy + Default + AddAssign + Add<Output = T> + Mul<Output = T>>(
    a: &[T],
    b: &[T],
) -> T {
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) =
        (a[..len].as_chunks::<SIMD_WIDTH>(), b[..len].as_chunks::<SIMD_WIDTH>());
    let mut sums = [T::default(); SIMD_WIDTH];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..SIMD_WIDTH {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let mut rest = T::default();
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        rest += a * b;
    }
    fold_halves(sums, T::add) + rest
}

#[inline(always)]
fn fold_halves<T: Copy>(values: [T; SIMD_WIDTH], combine: impl Fn(T, T) -> T) -> T {
    // Without this barrier, the compiler vectorises the caller's whole loop only two lanes wide.
    let values = black_box(values);
    let eight: [T; 8] = from_fn(|lane| combine(values[lane], values[lane + 8]));
    let four: [T; 4] = from_fn(|lane| combine(eight[lane], eight[lane + 4]));
    combine(combine(four[0], four[2]), combine(four[1], four[3]))
}

/// Converts log weights to probabilities. The returned closure computes the log of their total.
#[inline(always)]
pub fn apply_softmax<const K: usize>(values: &mut ClassVector<K>) -> impl Fn() -> f64 + use<K> {
    let max = |a: f32, b: f32| if a > b { a } else { b };
    let (chunks, rest) = values.as_chunks::<SIMD_WIDTH>();
    let mut maxima = [f32::MIN; SIMD_WIDTH];
    for chunk in chunks {
        for lane in 0..SIMD_WIDTH {
            maxima[lane] = max(maxima[lane], chunk[lane]);
        }
    }
    let maximum = rest.iter().copied().fold(fold_halves(maxima, max), max);
    for lane in values.iter_mut() {
        // The lower bound keeps later products from being subnormal, which is slow.
        *lane = approximate_exp(max(*lane - maximum, -40.0));
    }
    let total = dot_product(values, &[1.0; K]);
    let scale = 1.0 / total;
    for lane in values {
        *lane *= scale;
    }
    move || f64::from(maximum) + f64::from(total).ln()
}

/// `exp(x)` to six digits, for `x` from -80 to 0. `f32::exp` is a call that cannot be vectorised.
#[inline(always)]
fn approximate_exp(x: f32) -> f32 {
    // Adding this rounds to an integer and leaves it in the low bits of the mantissa.
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    let shifted = x * std::f32::consts::LOG2_E + ROUNDING_BIAS;
    let r = x - (shifted - ROUNDING_BIAS) * std::f32::consts::LN_2;
    let tail = 1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * tail));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}
