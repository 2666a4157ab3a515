//! A bounded heap that selects the k smallest items of a sequence in O(k) memory.

use std::collections::BinaryHeap;

pub struct BottomK<T> {
    capacity: usize,
    heap: BinaryHeap<T>,
}

impl<T: Ord> BottomK<T> {
    pub fn new(capacity: usize) -> BottomK<T> {
        BottomK { capacity, heap: BinaryHeap::new() }
    }

    #[inline]
    pub fn push_item(&mut self, item: T) {
        if self.heap.len() < self.capacity {
            self.heap.push(item);
        } else if let Some(mut max_item) = self.heap.peek_mut()
            && item < *max_item
        {
            *max_item = item;
        }
    }

    /// Iterates over the retained items in unspecified order.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.heap.iter()
    }
}
