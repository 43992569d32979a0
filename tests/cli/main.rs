//! Runs the built `warpline` command as a user would.

mod bad_inputs;
mod devices;
mod files;
mod gradients;
mod npy;
mod outputs;
mod pictures;
mod support;
mod tiff;
