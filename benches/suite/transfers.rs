use anyhow::{Result, ensure};
use ndarray::{Array1, Ix1};
use warpline::{Device, DeviceArray, Pinned};

use crate::support::{Bench, Clock, GIB, random};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if !bench.is_gpu() {
        return Ok(());
    }
    bench.measure(("upload", "ordinary"), GIB, Clock::Wall, |device| {
        let (host, mut array) = data(device)?;
        ensure!(array.to_host()? == host);
        Ok(Box::new(move || Ok(array.copy_from_host(&host)?)))
    })?;
    bench.measure(("upload", "pinned"), GIB, Clock::Wall, |device| {
        let (host, mut array) = data(device)?;
        let mut pinned = Pinned::zeros(device, GIB)?;
        pinned.view_mut()?.assign(&host);
        array.fill(0)?;
        array.copy_from_pinned(&pinned)?;
        ensure!(array.to_host()? == host);
        Ok(Box::new(move || Ok(array.copy_from_pinned(&pinned)?)))
    })?;
    bench.measure(("download", "ordinary"), GIB, Clock::Wall, |device| {
        let ((host, array), mut kept) = (data(device)?, Array1::ones(GIB));
        array.copy_to_host(&mut kept)?;
        ensure!(kept == host);
        Ok(Box::new(move || Ok(array.copy_to_host(&mut kept)?)))
    })?;
    bench.measure(("download", "new"), GIB, Clock::Wall, |device| {
        let (host, array) = data(device)?;
        ensure!(array.to_host()? == host);
        Ok(Box::new(move || Ok(array.to_host().map(drop)?)))
    })?;
    bench.measure(("download", "pinned"), GIB, Clock::Wall, |device| {
        let ((host, array), mut pinned) = (data(device)?, Pinned::zeros(device, GIB)?);
        array.copy_to_pinned(&mut pinned)?;
        ensure!(pinned.view()? == host);
        Ok(Box::new(move || Ok(array.copy_to_pinned(&mut pinned)?)))
    })
}

fn data(device: &Device) -> Result<(Array1<u8>, DeviceArray<u8, Ix1>)> {
    let host = random(GIB, |random| random.u8(..));
    let array = device.upload(&host)?;
    Ok((host, array))
}
