//! A kernel in a context.

use std::ffi::{c_char, c_int};
use std::sync::Arc;

use cuda_sys::driver::*;

use super::context::{check_bank_size, check_cache_config};
use super::convert::{Out, set_optional};
use crate::error::{Error, Result};
use crate::runtime::code::Entry;
use crate::runtime::function::Function;

super::entry_points! {
    cuFuncGetAttribute => attribute(out, which, function),
    cuFuncSetAttribute => set_attribute(function, which, value),
    cuFuncSetCacheConfig => set_cache_config(function, config),
    cuFuncSetSharedMemConfig => set_bank_size(function, config),
    cuFuncGetModule => module(out, function),
    cuFuncGetName => name(out, function),
    cuFuncGetParamInfo => parameter(function, index, offset, size),
    cuFuncGetParamCount => parameter_count(function, out),
    cuFuncIsLoaded => loading_state(out, function),
    cuFuncLoad => load(function),
}

fn attribute(out: Out<c_int>, which: CUfunction_attribute, function: Arc<Function>) -> Result {
    out.set(function.entry.attribute(which, function.device(), function.preferences())?)
}

fn set_attribute(function: Arc<Function>, which: CUfunction_attribute, value: c_int) -> Result {
    function.entry.set_attribute(which, value, function.device(), &function.own_preferences)
}

/// A preference, which devices with a fixed split between cache and shared memory ignore.
fn set_cache_config(_function: Arc<Function>, config: CUfunc_cache) -> Result {
    check_cache_config(config)
}

/// It has no effect on a device whose banks have a fixed size.
fn set_bank_size(_function: Arc<Function>, config: CUsharedconfig) -> Result {
    check_bank_size(config)
}

fn module(out: Out<CUmodule>, function: Arc<Function>) -> Result {
    out.set_handle(function.module.handle)
}

fn name(out: Out<*const c_char>, function: Arc<Function>) -> Result {
    out.set(function.entry.name.as_ptr())
}

fn parameter(function: Arc<Function>, index: usize, offset: Out<usize>, size: Option<Out<usize>>) -> Result {
    describe_parameter(&function.entry, index, offset, size)
}

fn parameter_count(function: Arc<Function>, out: Out<usize>) -> Result {
    out.set(function.entry.declaration().parameters.len())
}

pub fn describe_parameter(
    entry: &Entry,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result {
    let parameter = entry.declaration().parameters.get(index).ok_or(Error::INVALID_VALUE)?;
    offset.set(parameter.offset as usize)?;
    set_optional(size, parameter.size as usize)
}

fn loading_state(out: Out<CUfunctionLoadingState>, function: Arc<Function>) -> Result {
    out.set(match function.entry.on(function.device()).variants.has_any() {
        true => CUfunctionLoadingState::CU_FUNCTION_LOADING_STATE_LOADED,
        false => CUfunctionLoadingState::CU_FUNCTION_LOADING_STATE_UNLOADED,
    })
}

fn load(function: Arc<Function>) -> Result {
    function.variant(function.entry.declaration().required_threads).map(drop)
}
