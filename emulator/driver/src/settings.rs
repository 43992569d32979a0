//! The command's flags, which reach the driver as words in `WARPLINE_EMULATOR`.
//!
//! `spills`, `integrated` and `watchdog` have no flag, since only warpline's own tests need them.

use std::sync::LazyLock;

use crate::card::{self, Card};

pub struct Settings {
    pub card: &'static Card,
    /// `cards=2` is a whole K80 board.
    pub cards: usize,
    /// `free=64` leaves that many MiB, as if other programs held the rest.
    pub free_memory: usize,
    /// `spills` grants allocations beyond that, as the driver of Windows does.
    pub spills: bool,
    /// `integrated` shares the host's memory, of which the driver takes all for used by the file cache.
    pub is_integrated: bool,
    /// `watchdog` ends a launch after two seconds by the card's clock.
    pub has_watchdog: bool,
    /// `reverse` runs the last block, warp and lane first.
    pub is_reversed: bool,
    /// With `unchecked`, little is checked but alignment and the bounds of allocations and variables.
    pub is_checked: bool,
    /// `allow-races` turns off that one check.
    pub allows_races: bool,
    /// With `late-faults`, a fault ends all work of the process, as on a card.
    pub has_late_faults: bool,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let mut settings = Settings {
        card: &card::HOPPER,
        cards: 1,
        free_memory: card::MEMORY,
        spills: false,
        is_integrated: false,
        has_watchdog: false,
        is_reversed: false,
        is_checked: true,
        allows_races: false,
        has_late_faults: false,
    };
    for word in std::env::var("WARPLINE_EMULATOR").unwrap_or_default().split_whitespace() {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        match (name, value.parse::<usize>()) {
            ("hopper", _) => settings.card = &card::HOPPER,
            ("k80", _) => settings.card = &card::K80,
            ("cards", Ok(count)) => settings.cards = count,
            ("free", Ok(mib)) => settings.free_memory = mib << 20,
            ("spills", _) => settings.spills = true,
            ("integrated", _) => settings.is_integrated = true,
            ("watchdog", _) => settings.has_watchdog = true,
            ("reverse", _) => settings.is_reversed = true,
            ("unchecked", _) => settings.is_checked = false,
            ("allow-races", _) => settings.allows_races = true,
            ("late-faults", _) => settings.has_late_faults = true,
            _ => crate::faults::give_up(&format!("WARPLINE_EMULATOR has the unknown word {word}")),
        }
    }
    settings
});

/// The number that the card takes at this turn, of those below `count`.
pub fn at_turn(turn: usize, count: usize) -> usize {
    if SETTINGS.is_reversed { count - 1 - turn } else { turn }
}
