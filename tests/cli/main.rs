//! Runs the built `warpline` command as a user would.

mod bad_inputs;
mod bands;
mod devices;
mod fft;
mod files;
mod gradients;
mod market;
mod matmul;
mod npy;
mod npz;
mod obj;
mod outputs;
mod pictures;
mod ply;
mod support;
mod tiff;
mod twist;
