//! Cards and their primary contexts.

use std::ffi::c_int;

use super::{CONTEXT, current_card, export, set};
use crate::card::{self, SETTINGS};
use crate::queue;
use crate::status::ensure;

const NAME: &[u8; 29] = b"Emulator with a K80's limits\0";

export! {
    reliable fn cuInit(_flags: u32) {
        Ok(())
    }

    reliable fn cuDriverGetVersion(version: &mut c_int) {
        set(version, card::DRIVER_VERSION)
    }

    reliable fn cuDeviceGetCount(count: &mut c_int) {
        set(count, SETTINGS.cards as c_int)
    }

    reliable fn cuDeviceGet(card: &mut c_int, ordinal: c_int) {
        ensure!((ordinal as usize) < SETTINGS.cards, InvalidDevice, "no card {ordinal}");
        set(card, ordinal)
    }

    reliable fn cuDeviceGetName(name: &mut [u8; NAME.len()], _length: c_int, _card: c_int) {
        set(name, *NAME)
    }

    reliable fn cuDeviceTotalMem_v2(bytes: &mut usize, _card: c_int) {
        set(bytes, card::MEMORY)
    }

    reliable fn cuDeviceGetAttribute(value: &mut c_int, attribute: u32, _card: c_int) {
        set(value, card::attribute(attribute) as c_int)
    }

    fallible fn cuDevicePrimaryCtxRetain(context: &mut usize, card: c_int) {
        set(context, card as usize + 1)
    }

    reliable fn cuDevicePrimaryCtxRelease_v2(_card: c_int) {
        Ok(())
    }

    reliable fn cuCtxSetCurrent(context: usize) {
        CONTEXT.set(context);
        Ok(())
    }

    reliable fn cuCtxGetCurrent(context: &mut usize) {
        set(context, CONTEXT.get())
    }

    reliable fn cuCtxSynchronize() {
        queue::finish_card(current_card()?)
    }
}
