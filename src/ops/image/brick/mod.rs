//! Bricks: boxes of outputs along every axis of a [`Window`](super::Window), which are read with their
//! halo into a buffer of cells. Small frames share a brick, and windows may have three axes.

pub(super) mod cpu;
pub(super) mod cuda;
