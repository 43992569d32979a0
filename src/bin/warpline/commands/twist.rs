//! `warpline twist`: a mesh or a set of points, twisted about an axis.

use std::borrow::Cow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use warpline::ndarray::{Ix1, Ix2};
use warpline::{DeviceArray, Float, Twist, TwistAxis, TwistWeights};

use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::formats::mesh::obj::Obj;
use crate::formats::mesh::ply::Ply;
use crate::formats::mesh::stl::Stl;
use crate::formats::mesh::{GLTF, MeshFormat, Vector, points};
use crate::formats::{Native, Scalar, npy};
use crate::memory;
use crate::options::{Options, parse_finite};
use crate::timings::Phase;

#[derive(Args)]
pub struct Arguments {
    /// An OBJ, PLY or STL mesh, or a .npy of Nx3 or Nx4 points
    #[arg(value_name = "IN")]
    input: PathBuf,

    /// Where to write the result, whose name must end in the extension of the input's format
    #[arg(short, value_name = "FILE", value_parser = output_parser())]
    output: (PathBuf, MeshFormat),

    /// The turn, in radians for each unit along the axis
    #[arg(long, value_name = "A", value_parser = parse_finite, allow_hyphen_values = true)]
    angle: f64,

    /// A factor on the angle
    #[arg(long, value_name = "E", value_parser = parse_finite, allow_hyphen_values = true)]
    #[arg(default_value_t = 1.0)]
    envelope: f64,

    /// The axis to twist about
    #[arg(long, value_enum, ignore_case = true, default_value_t = Axis::Y)]
    axis: Axis,

    /// A further factor for each vertex, in the input's order: N, Nx1 or 1xN bools or finite numbers
    #[arg(long, value_name = "W.npy")]
    weights: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Axis {
    X,
    Y,
    Z,
}

fn output_parser() -> impl TypedValueParser<Value = (PathBuf, MeshFormat)> {
    PathBufValueParser::new().try_map(|path| match MeshFormat::from_extension(&path) {
        Some(format) => Ok((path, format)),
        None => Err(match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("gltf" | "glb") => GLTF,
            _ => "the name must end in .obj, .ply, .stl or .npy, as the input's format is",
        }),
    })
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    single::run(&arguments.output.0, options, console, |job| {
        let vertices = Twister { arguments, job }.twist_file()?;
        let summary = format!("{vertices} {}", if vertices == 1 { "vertex" } else { "vertices" });
        Ok(Outcome::new(summary, vec![("vertices", vertices.into())]))
    })
}

struct Twister<'a, 'j> {
    arguments: &'a Arguments,
    job: &'a mut Job<'j>,
}

impl Twister<'_, '_> {
    /// The output, and how many vertices it has.
    fn twist_file(&mut self) -> Result<usize> {
        let Arguments { input, output: (output, output_format), .. } = self.arguments;
        let source = self.job.open(input)?;
        let format =
            self.step(Phase::Read, || MeshFormat::from_content(&source, *output_format))?;
        ensure!(
            format == *output_format,
            "cannot write {}: the result has the format of {}, so the name must end in .{}",
            output.display(),
            input.display(),
            format.extension()
        );
        let note = self.job.notes.about(input);
        match format {
            MeshFormat::Obj => {
                let obj = self.step(Phase::Read, || Obj::parse(&source, &note))?;
                self.twist_obj(&obj)?;
                Ok(obj.positions.len())
            }
            MeshFormat::Ply => {
                let ply = self.step(Phase::Read, || Ply::parse(&source, &note))?;
                self.twist_ply(&ply)?;
                Ok(ply.positions.len())
            }
            MeshFormat::Stl => {
                let stl = self.step(Phase::Read, || Stl::parse(&source, &note))?;
                let positions = self.twist_positions(&stl.positions)?.0;
                self.job.stage(|out| stl.write(out, &positions))?;
                Ok(positions.len())
            }
            MeshFormat::Npy => {
                let array = self.step(Phase::Read, || points::parse(&source))?;
                match array.values.scalar {
                    Scalar::F64 => self.twist_npy::<f64>(&array)?,
                    _ => self.twist_npy::<f32>(&array)?,
                }
                Ok(array.shape[0])
            }
        }
    }

    /// The new positions, and the weights that they were twisted by.
    fn twist_positions(&mut self, positions: &[Vector]) -> Result<(Vec<Vector>, Option<Vec<f64>>)> {
        let weights = self.read_weights(positions.len())?;
        let positions = self.twist_rows(positions, &[], weights.as_deref())?.0;
        Ok((self.download(positions)?, weights))
    }

    fn twist_obj(&mut self, obj: &Obj<'_>) -> Result<()> {
        let (positions, weights) = self.twist_positions(&obj.positions)?;

        // A normal turns differently at each vertex that uses it, so each use is a point here.
        let (anchors, normals, weights) = self.step(Phase::Read, || {
            let anchors = memory::collect(obj.vertices_of_uses().map(|at| obj.positions[at]))?;
            let gather = |all: Vec<f64>| memory::collect(obj.vertices_of_uses().map(|at| all[at]));
            Ok((anchors, memory::collect(obj.normals_of_uses())?, weights.map(gather).transpose()?))
        })?;
        let turned = self.twist_rows(&anchors, &normals, weights.as_deref())?.1;
        drop((anchors, normals));
        let normals = turned.map_or(Ok(Vec::new()), |normals| self.download(normals))?;
        self.job.stage(|out| obj.write(out, &positions, &normals))
    }

    fn twist_ply(&mut self, ply: &Ply<'_>) -> Result<()> {
        let weights = self.read_weights(ply.positions.len())?;
        let (positions, normals) =
            self.twist_rows(&ply.positions, &ply.normals, weights.as_deref())?;
        let positions = self.download(positions)?;
        let normals = normals.map_or(Ok(Vec::new()), |normals| self.download(normals))?;
        self.job.stage(|out| ply.write(out, &positions, &normals))
    }

    fn twist_npy<T: Float + Native + npy::Element>(
        &mut self,
        array: &npy::Array<'_>,
    ) -> Result<()> {
        let device = self.job.device;
        let weights = self.read_weights::<T>(array.shape[0])?;
        let host =
            self.step(Phase::Read, || Ok(array.to_native::<T>()?.into_dimensionality()?))?;
        let mut points = self.step(Phase::Upload, move || Ok(device.upload(&host)?))?;
        self.twist(&mut points, None, weights.as_deref())?;
        let values = self.step(Phase::Download, move || Ok(points.to_vec()?))?;
        self.job.stage(|out| npy::write(out, &array.shape, &values))
    }

    fn read_weights<T: Native>(&mut self, vertices: usize) -> Result<Option<Vec<T>>> {
        let Some(path) = &self.arguments.weights else { return Ok(None) };
        let source = self.job.open(path)?;
        self.job.step(path, Phase::Read, || {
            Ok(Some(match points::parse_weights(&source, vertices)?.values.to_native()? {
                Cow::Borrowed(weights) => memory::collect(weights.iter().copied())?,
                Cow::Owned(weights) => weights,
            }))
        })
    }

    /// Uploads and twists positions, and their normals unless there are none.
    fn twist_rows(
        &mut self,
        positions: &[Vector],
        normals: &[Vector],
        weights: Option<&[f64]>,
    ) -> Result<(Rows<f64>, Option<Rows<f64>>)> {
        let device = self.job.device;
        let (mut positions, mut normals) = self.step(Phase::Upload, || {
            let normals = (!normals.is_empty()).then(|| device.upload_rows(normals));
            Ok((device.upload_rows(positions)?, normals.transpose()?))
        })?;
        self.twist(&mut positions, normals.as_mut(), weights)?;
        Ok((positions, normals))
    }

    fn twist<T: Float>(
        &mut self,
        points: &mut Rows<T>,
        normals: Option<&mut Rows<T>>,
        weights: Option<&[T]>,
    ) -> Result<()> {
        let Arguments { angle, envelope, axis, .. } = *self.arguments;
        let twist = Twist::new(angle).envelope(envelope).axis(match axis {
            Axis::X => TwistAxis::X,
            Axis::Y => TwistAxis::Y,
            Axis::Z => TwistAxis::Z,
        });
        let Some((weights, path)) = weights.zip(self.arguments.weights.as_ref()) else {
            return self.step(Phase::Run, || apply(&twist, points, normals));
        };
        let device = self.job.device;
        let weights: DeviceArray<T, Ix1> =
            self.job.step(path, Phase::Upload, || Ok(device.upload_slice(weights)?))?;
        let twist = self.job.step(path, Phase::Run, || Ok(twist.weights(&weights)?))?;
        self.step(Phase::Run, || apply(&twist, points, normals))
    }

    fn download(&mut self, rows: Rows<f64>) -> Result<Vec<Vector>> {
        self.step(Phase::Download, || Ok(rows.to_rows()?))
    }

    /// A step on the input.
    fn step<T>(&mut self, phase: Phase, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.job.step(&self.arguments.input, phase, work)
    }
}

/// Points or normals on the device.
type Rows<T> = DeviceArray<T, Ix2>;

fn apply<T: Float>(
    twist: &Twist<impl TwistWeights<T>>,
    points: &mut Rows<T>,
    normals: Option<&mut Rows<T>>,
) -> Result<()> {
    match normals {
        Some(normals) => twist.run_with_normals_in_place(points, normals)?,
        None => twist.run_in_place(points)?,
    }
    Ok(())
}
