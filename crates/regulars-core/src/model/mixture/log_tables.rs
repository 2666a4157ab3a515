//! The gap tables of all classes, as logarithms in a layout that vectorises.

use super::family::MIN_PROBABILITY;
use crate::model::GapTable;
use crate::model::numeric::vector_ops::ClassVector;

/// The log probabilities that the filter sums. Each row has one value per class.
pub(super) struct LogTables<const K: usize> {
    pub share: Vec<ClassVector<K>>,
    pub mass: Vec<ClassVector<K>>,
    pub survival: Vec<ClassVector<K>>,
}

impl<const K: usize> LogTables<K> {
    pub fn new(shares: &[[f64; K]], tables: &[GapTable], periods: usize) -> LogTables<K> {
        let ln = |probability: f64| ((probability + MIN_PROBABILITY) as f32).ln();
        let rows = |column: usize| {
            let row = |n| std::array::from_fn(|class| ln(tables[class].columns()[column][n]));
            (0..=periods).map(row).collect()
        };
        LogTables {
            share: shares.iter().map(|row| row.map(ln)).collect(),
            mass: rows(0),
            survival: rows(1),
        }
    }
}
