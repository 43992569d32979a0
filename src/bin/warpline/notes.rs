//! Remarks that wait for success, so that a failure stays one line.

use std::cell::RefCell;
use std::path::Path;

use crate::console::Console;

#[derive(Default)]
pub struct Notes(RefCell<Vec<String>>);

impl Notes {
    pub fn about(&self, file: &Path) -> impl Fn(&str) {
        move |text| self.0.borrow_mut().push(format!("{}: {text}", file.display()))
    }

    pub fn print(&self, console: &Console) {
        let mut notes = self.0.take();
        // A tile's picture is read once for each pose.
        notes.dedup();
        notes.iter().for_each(|note| console.note(note));
    }

    pub fn discard(&self) {
        self.0.take();
    }
}
