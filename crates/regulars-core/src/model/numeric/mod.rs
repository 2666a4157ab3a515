//! Optimisation, integration and vector operations that are independent of any model.

pub mod optimise;
pub mod quadrature;
pub mod vector_ops;
