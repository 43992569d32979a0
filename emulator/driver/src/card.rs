//! The limits of the cards that the emulator can play.

use crate::settings::SETTINGS;

pub const MEMORY: usize = 11 << 30;
/// A K80 has this many. More would only lengthen the launches that fill the card.
pub const MULTIPROCESSORS: usize = 13;

pub const THREADS_PER_BLOCK: usize = 1024;
pub const BLOCK: [u32; 3] = [1024, 1024, 64];
pub const GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const SHARED_MEMORY_PER_BLOCK: usize = 48 << 10;
pub const REGISTERS_PER_BLOCK: usize = 64 << 10;
pub const PARAMETER_BYTES: usize = 4096;
pub const THREADS_PER_MULTIPROCESSOR: usize = 2048;

/// A multiprocessor issues one instruction of one warp in each cycle. The clock is slow, so that a
/// test of a moment's work can reach the watchdog.
pub const CLOCK_KHZ: u64 = 500;
pub const WATCHDOG_CYCLES: u64 = 2000 * CLOCK_KHZ;

pub struct Card {
    pub name: &'static str,
    pub architecture: u32,
    pub driver_version: i32,
    pub newest_ptx: (u32, u32),
    pub shared_memory_on_request: usize,
    pub blocks_per_multiprocessor: usize,
    pub shared_memory_per_multiprocessor: usize,
    pub registers_per_multiprocessor: usize,
}

pub static K80: Card = Card {
    name: "Emulator with a K80's limits",
    architecture: 37,
    driver_version: 11_040,
    newest_ptx: (7, 4),
    shared_memory_on_request: SHARED_MEMORY_PER_BLOCK,
    blocks_per_multiprocessor: 16,
    shared_memory_per_multiprocessor: 112 << 10,
    registers_per_multiprocessor: 128 << 10,
};

pub static HOPPER: Card = Card {
    name: "Emulator with a Hopper card's limits",
    architecture: 90,
    driver_version: 13_000,
    newest_ptx: (9, u32::MAX),
    shared_memory_on_request: 227 << 10,
    blocks_per_multiprocessor: 32,
    shared_memory_per_multiprocessor: 228 << 10,
    registers_per_multiprocessor: 64 << 10,
};

/// By its number in cuda.h. The emulator has none of the features that are left out.
pub fn attribute(number: u32) -> usize {
    let card = SETTINGS.card;
    match number {
        1 => THREADS_PER_BLOCK,
        2..=4 => BLOCK[number as usize - 2] as usize,
        5..=7 => GRID[number as usize - 5] as usize,
        8 => SHARED_MEMORY_PER_BLOCK,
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
        75 => card.architecture as usize / 10,
        76 => card.architecture as usize % 10,
        81 => card.shared_memory_per_multiprocessor,
        82 => card.registers_per_multiprocessor,
        97 => card.shared_memory_on_request,
        _ => 0,
    }
}
