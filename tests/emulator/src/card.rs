//! The limits of a GK210, and the variations that `WARPLINE_EMULATOR` asks for.

use std::sync::LazyLock;

pub const ARCHITECTURE: u32 = 37;
pub const DRIVER_VERSION: i32 = 11_040;
pub const NEWEST_PTX: (u32, u32) = (7, 4);
pub const MEMORY: usize = 11 << 30;
pub const MULTIPROCESSORS: usize = 13;

pub const THREADS_PER_BLOCK: usize = 1024;
pub const BLOCK: [u32; 3] = [1024, 1024, 64];
pub const GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const SHARED_MEMORY_PER_BLOCK: usize = 48 << 10;
pub const REGISTERS_PER_BLOCK: usize = 64 << 10;
pub const PARAMETER_BYTES: usize = 4096;

pub const THREADS_PER_MULTIPROCESSOR: usize = 2048;
pub const BLOCKS_PER_MULTIPROCESSOR: usize = 16;
pub const SHARED_MEMORY_PER_MULTIPROCESSOR: usize = 112 << 10;
pub const REGISTERS_PER_MULTIPROCESSOR: usize = 128 << 10;

/// A multiprocessor issues one instruction of one warp in each cycle. The clock is slow, so that a
/// test of a moment's work can reach the watchdog.
pub const CLOCK_KHZ: u64 = 500;
pub const WATCHDOG_CYCLES: u64 = 2000 * CLOCK_KHZ;

pub struct Settings {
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
    /// `sanitize` faults on a race in shared memory, and on a read of a card's unwritten memory.
    pub is_sanitizing: bool,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let mut settings = Settings {
        cards: 1,
        free_memory: MEMORY,
        spills: false,
        is_integrated: false,
        has_watchdog: false,
        is_reversed: false,
        is_sanitizing: false,
    };
    for word in std::env::var("WARPLINE_EMULATOR").unwrap_or_default().split_whitespace() {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        match (name, value.parse::<usize>()) {
            ("cards", Ok(count)) => settings.cards = count,
            ("free", Ok(mib)) => settings.free_memory = mib << 20,
            ("spills", _) => settings.spills = true,
            ("integrated", _) => settings.is_integrated = true,
            ("watchdog", _) => settings.has_watchdog = true,
            ("reverse", _) => settings.is_reversed = true,
            ("sanitize", _) => settings.is_sanitizing = true,
            _ => panic!("WARPLINE_EMULATOR has the unknown setting {word}"),
        }
    }
    settings
});

/// The numbers below `count`, in the order in which the card takes them.
pub fn in_order(count: usize) -> impl Iterator<Item = usize> {
    let is_reversed = SETTINGS.is_reversed;
    (0..count).map(move |index| if is_reversed { count - 1 - index } else { index })
}

/// By its number in cuda.h. A Kepler has none of the features that are left out.
pub fn attribute(number: u32) -> usize {
    match number {
        1 => THREADS_PER_BLOCK,
        2..=4 => BLOCK[number as usize - 2] as usize,
        5..=7 => GRID[number as usize - 5] as usize,
        8 | 97 => SHARED_MEMORY_PER_BLOCK,
        10 => crate::machine::WARP,
        12 => REGISTERS_PER_BLOCK,
        13 => CLOCK_KHZ as usize,
        16 => MULTIPROCESSORS,
        17 => SETTINGS.has_watchdog.into(),
        18 => SETTINGS.is_integrated.into(),
        // The sides of textures: of one and two axes, of three, and in linear memory.
        21..=23 => 65_536,
        24..=26 => 4096,
        69 => 1 << 27,
        39 => THREADS_PER_MULTIPROCESSOR,
        75 => ARCHITECTURE as usize / 10,
        76 => ARCHITECTURE as usize % 10,
        81 => SHARED_MEMORY_PER_MULTIPROCESSOR,
        82 => REGISTERS_PER_MULTIPROCESSOR,
        _ => 0,
    }
}
