//! Builds the comparisons that find one rank in each of a column of windows.
//!
//! After Adams, "Fast median filters using separable sorting networks" (2021). Each row of samples
//! is sorted once. The rows that several windows share are merged once, and whatever can no longer
//! have that rank is dropped. Then the windows are halved, down to single ones.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

/// The networks that a thread keeps, since building a large one takes longer than a small image does.
const KEPT: usize = 16;

/// Windows of `height` rows, each a row below the last. A row has `width` samples, wherever they lie.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Column {
    pub height: usize,
    pub width: usize,
    pub rank: usize,
    /// A power of two.
    pub windows: usize,
}

/// Where a value is kept.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Sample { row: usize, column: usize },
    Slot(usize),
}

/// Puts the lesser of two values in one place, and the greater in another. It reads both first.
pub(super) struct Exchange<P> {
    pub from: [P; 2],
    pub to: [P; 2],
}

pub(super) struct Network {
    pub exchanges: Vec<Exchange<Place>>,
    pub results: Vec<Place>,
    pub slots: usize,
}

impl Network {
    pub fn of(column: Column) -> Rc<Self> {
        thread_local!(static BUILT: RefCell<Vec<(Column, Rc<Network>)>> = RefCell::default());
        BUILT.with_borrow_mut(|built| {
            if let Some((_, known)) = built.iter().find(|it| it.0 == column) {
                return known.clone();
            }
            let mut builder = Builder { column, ..Builder::default() };
            builder.select(0..column.windows, &Candidates::default());
            let network = Rc::new(builder.finish());
            built.truncate(KEPT - 1);
            built.insert(0, (column, network.clone()));
            network
        })
    }
}

/// Samples are numbered first, row by row. Then each comparison makes two more values.
type Value = usize;

/// The values of some rows that may yet be the result, in rising order.
#[derive(Default)]
struct Candidates {
    rows: Range<usize>,
    values: Vec<Value>,
    dropped_below: usize,
}

#[derive(Default)]
struct Builder {
    column: Column,
    comparisons: Vec<[Value; 2]>,
    sorted: HashMap<Range<usize>, Vec<Value>>,
    results: Vec<Value>,
}

impl Builder {
    fn samples(&self) -> usize {
        (self.column.windows + self.column.height - 1) * self.column.width
    }

    fn compare(&mut self, a: Value, b: Value) -> Vec<Value> {
        let lesser = self.samples() + 2 * self.comparisons.len();
        self.comparisons.push([a, b]);
        vec![lesser, lesser + 1]
    }

    /// Batcher's odd-even merge.
    fn merge(&mut self, a: &[Value], b: &[Value]) -> Vec<Value> {
        match (a, b) {
            ([], only) | (only, []) => return only.to_vec(),
            (&[a], &[b]) => return self.compare(a, b),
            _ => {}
        }
        let [even, odd] = [0, 1].map(|first| {
            let [a, b] =
                [a, b].map(|run| Vec::from_iter(run.iter().copied().skip(first).step_by(2)));
            self.merge(&a, &b)
        });
        let mut all = vec![even[0]];
        for index in 0..even.len() {
            match (odd.get(index), even.get(index + 1)) {
                (Some(&a), Some(&b)) => all.extend(self.compare(a, b)),
                (a, b) => all.extend(a.or(b)),
            }
        }
        all
    }

    fn sort(&mut self, values: Range<Value>) -> Vec<Value> {
        if values.len() < 2 {
            return values.collect();
        }
        let middle = values.start.midpoint(values.end);
        let (a, b) = (self.sort(values.start..middle), self.sort(middle..values.end));
        self.merge(&a, &b)
    }

    fn sorted_rows(&mut self, rows: Range<usize>) -> Vec<Value> {
        if let Some(known) = self.sorted.get(&rows) {
            return known.clone();
        }
        // Shared rows start one before a multiple of a power of two, so cuts there recur.
        let run = match rows.clone().skip(1).max_by_key(|row| (row + 1).trailing_zeros()) {
            Some(cut) => {
                let (a, b) = (self.sorted_rows(rows.start..cut), self.sorted_rows(cut..rows.end));
                self.merge(&a, &b)
            }
            None => self.sort(rows.start * self.column.width..rows.end * self.column.width),
        };
        self.sorted.insert(rows, run.clone());
        run
    }

    /// Finds the results of these windows, all of which hold the rows that are `known`.
    fn select(&mut self, windows: Range<usize>, known: &Candidates) {
        let Column { height, width, rank, .. } = self.column;
        let rows = windows.end - 1..windows.start + height;
        let mut shared = Candidates::default();
        // Sharing a few rows of many windows saves nothing.
        if rows.len() >= windows.len() {
            let added = match &known.rows {
                none if none.is_empty() => rows.clone(),
                below if rows.start < below.start => rows.start..below.start,
                above => above.end..rows.end,
            };
            let added = self.sorted_rows(added);
            let values = self.merge(&known.values, &added);
            let rank = rank - known.dropped_below;
            let first = rank.saturating_sub((height - rows.len()) * width);
            let values = values[first..values.len().min(rank + 1)].to_vec();
            shared = Candidates { rows, values, dropped_below: known.dropped_below + first };
        }
        if windows.len() == 1 {
            return self.results.push(shared.values[0]);
        }
        let middle = windows.start.midpoint(windows.end);
        self.select(windows.start..middle, &shared);
        self.select(middle..windows.end, &shared);
    }

    /// Drops the comparisons that lead to no result, and reuses each slot once its value is spent.
    fn finish(self) -> Network {
        let samples = self.samples();
        let outputs = |index: usize| [0, 1].map(|greater| samples + 2 * index + greater);
        let mut last_use = vec![None; samples + 2 * self.comparisons.len()];
        self.results.iter().for_each(|&result| last_use[result] = Some(usize::MAX));
        let mut needed = Vec::new();
        for (index, operands) in self.comparisons.iter().enumerate().rev() {
            if outputs(index).iter().any(|&value| last_use[value].is_some()) {
                operands.iter().for_each(|&value| _ = last_use[value].get_or_insert(index));
                needed.push(index);
            }
        }

        let width = self.column.width;
        let sample = |value| Place::Sample { row: value / width, column: value % width };
        let mut places = Vec::from_iter((0..last_use.len()).map(sample));
        // Slot 0 takes the results that nothing reads.
        let (mut free, mut slots, mut exchanges) = (Vec::new(), 1, Vec::new());
        for index in needed.into_iter().rev() {
            let operands = self.comparisons[index];
            let spent = |&value: &Value| value >= samples && last_use[value] == Some(index);
            free.extend(operands.into_iter().filter(spent).map(|value| places[value]));
            let to = outputs(index).map(|value| {
                places[value] = match last_use[value] {
                    None => Place::Slot(0),
                    Some(_) => free.pop().unwrap_or_else(|| {
                        slots += 1;
                        Place::Slot(slots - 1)
                    }),
                };
                places[value]
            });
            exchanges.push(Exchange { from: operands.map(|value| places[value]), to });
        }
        Network { exchanges, results: self.results.iter().map(|&it| places[it]).collect(), slots }
    }
}
