//! An animated twist: the rest pose stays on the device, and only the angle changes.

use std::f64::consts::{PI, TAU};

use warpline::ndarray::Ix2;
use warpline::{Device, DeviceArray, Result, Twist, TwistAxis};

const FRAMES: u32 = 12;

/// Rings of radius 1 about Y, from height 0 to 2.
fn column() -> Vec<[f32; 3]> {
    let point = |ring: u8, spoke: u8| {
        let (sin, cos) = (TAU * f64::from(spoke) / 16.0).sin_cos();
        [cos as f32, f32::from(ring) / 4.0, sin as f32]
    };
    (0..=8).flat_map(|ring| (0..16).map(move |spoke| point(ring, spoke))).collect()
}

fn angles() -> impl Iterator<Item = f64> {
    (0..=FRAMES).map(|frame| PI * f64::from(frame) / f64::from(FRAMES))
}

fn twisted(point: [f32; 3], angle: f64) -> [f64; 3] {
    let [x, y, z] = point.map(f64::from);
    let (sin, cos) = (angle * y).sin_cos();
    [x * cos - z * sin, y, x * sin + z * cos]
}

#[track_caller]
fn assert_near(found: [f32; 3], expected: [f64; 3]) {
    let near = (0..3).all(|axis| (f64::from(found[axis]) - expected[axis]).abs() < 1e-5);
    assert!(near, "{found:?} is not {expected:?}");
}

/// What a viewer keeps between frames.
struct Rig {
    twist: Twist,
    rest: DeviceArray<f32, Ix2>,
    posed: DeviceArray<f32, Ix2>,
}

impl Rig {
    fn new(device: &Device, vertices: &[[f32; 3]]) -> Result<Self> {
        let rest = device.upload_rows(vertices)?;
        let twist = Twist::new(0.0).axis(TwistAxis::Y).envelope(0.8);
        Ok(Self { twist, posed: rest.try_clone()?, rest })
    }

    fn pose(&mut self, angle: f64, vertices: &mut [[f32; 3]]) -> Result<()> {
        self.twist.clone().angle(angle).run_into(&self.rest, &mut self.posed)?;
        self.posed.copy_to_rows(vertices)
    }
}

#[test]
fn frame_by_frame() -> Result<()> {
    let rest = column();
    let mut rig = Rig::new(&Device::best(), &rest)?;
    let mut frame = vec![[0.0; 3]; rest.len()];
    for angle in angles() {
        rig.pose(angle, &mut frame)?;
        for (&posed, &point) in frame.iter().zip(&rest) {
            assert_near(posed, twisted(point, 0.8 * angle));
        }
    }
    rig.pose(0.0, &mut frame)?;
    assert_eq!(frame, rest);
    Ok(())
}

#[test]
fn with_painted_weights() -> Result<()> {
    let (device, vertices) = (Device::best(), column());
    let paint: Vec<f32> = vertices.iter().map(|point| point[1] / 2.0).collect();
    let (rest, weights) = (device.upload_rows(&vertices)?, device.upload_slice(&paint)?);
    let painted = Twist::new(0.0).weights(&weights)?;
    for angle in angles() {
        let frame: Vec<[f32; 3]> = painted.clone().angle(angle).run(&rest)?.to_rows()?;
        assert_eq!(frame.len(), vertices.len());
        for ((&posed, &point), &weight) in frame.iter().zip(&vertices).zip(&paint) {
            assert_near(posed, twisted(point, angle * f64::from(weight)));
        }
    }
    Ok(())
}

#[test]
fn with_normals() -> Result<()> {
    let (device, vertices) = (Device::best(), column());
    let outward: Vec<[f32; 3]> = vertices.iter().map(|&[x, _, z]| [x, 0.0, z]).collect();
    let (rest, normals) = (device.upload_rows(&vertices)?, device.upload_rows(&outward)?);
    for angle in angles() {
        let (_, turned) = Twist::new(angle).run_with_normals(&rest, &normals)?;
        let turned: Vec<[f32; 3]> = turned.to_rows()?;
        assert_eq!(turned.len(), vertices.len());
        // A twisted cylinder is the same cylinder, so its normals still point straight out.
        for (&normal, &point) in turned.iter().zip(&vertices) {
            let [x, _, z] = twisted(point, angle);
            assert_near(normal, [x, 0.0, z]);
        }
    }
    Ok(())
}
