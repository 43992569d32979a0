//! The entries of a sparse matrix. Their indices count from 0.

use std::borrow::Cow;

pub struct Entries<'a, T: Clone, I: Clone> {
    pub rows: Rows<'a, I>,
    pub columns: Cow<'a, [I]>,
    pub values: Cow<'a, [T]>,
}

pub enum Rows<'a, I: Clone> {
    /// Where each row's entries start, and then where the last end.
    Starts(Cow<'a, [I]>),
    /// The row of each entry.
    Indices(Cow<'a, [I]>),
}
