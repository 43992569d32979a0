//! Cards and their primary contexts.

use std::ffi::c_int;

use super::{CONTEXT, current_card, export, set};
use crate::settings::SETTINGS;
use crate::status::ensure;
use crate::{card, faults, queue};

export! {
    reliable fn cuInit(_flags: u32) {
        Ok(())
    }

    reliable fn cuDriverGetVersion(version: &mut c_int) {
        set(version, SETTINGS.card.driver_version)
    }

    reliable fn cuDeviceGetCount(count: &mut c_int) {
        set(count, SETTINGS.cards as c_int)
    }

    reliable fn cuDeviceGet(card: &mut c_int, ordinal: c_int) {
        ensure!((ordinal as usize) < SETTINGS.cards, InvalidDevice, "no card {ordinal}");
        set(card, ordinal)
    }

    reliable fn cuDeviceGetName(name: *mut u8, room: c_int, _card: c_int) {
        let text = format!("{}\0", SETTINGS.card.name);
        ensure!(text.len() as c_int <= room, InvalidValue, "no room for the name");
        // SAFETY: cuda.h asks for that much room.
        unsafe { name.copy_from(text.as_ptr(), text.len()) };
        Ok(())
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
        queue::finish_card(current_card()?)?;
        faults::take().map_or(Ok(()), Err)
    }
}
