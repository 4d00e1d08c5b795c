//! Kernels.

use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;

use super::arguments::{Array, Handle, Out, Structure, c_string, required};
use super::{call, check_flags};
use crate::kernel::Kernel;
use crate::module::Module;

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelCreate(
    module: Handle<Module>,
    description: Structure<ze_kernel_desc_t>,
    kernel: Out<Handle<Kernel>>,
) -> ze_result_t {
    call(|| {
        let description = description.get()?;
        check_flags(description.flags, 0b11)?;
        // SAFETY: the specification makes the name a C string.
        let name = required(unsafe { c_string(description.pKernelName) })?;
        kernel.create(|| Kernel::new(module.share()?, name))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelDestroy(kernel: Handle<Kernel>) -> ze_result_t {
    call(|| kernel.destroy_unused("a command list"))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelSetArgumentValue(
    kernel: Handle<Kernel>,
    index: u32,
    size: usize,
    value: Array<u8>,
) -> ze_result_t {
    call(|| {
        // SAFETY: that is the value's size.
        kernel.get()?.set_argument(index as usize, size, unsafe { value.items(size) })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelSetGroupSize(kernel: Handle<Kernel>, x: u32, y: u32, z: u32) -> ze_result_t {
    call(|| kernel.get()?.set_group([x, y, z]))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelSuggestGroupSize(
    kernel: Handle<Kernel>,
    global_x: u32,
    global_y: u32,
    global_z: u32,
    x: Out<u32>,
    y: Out<u32>,
    z: Out<u32>,
) -> ze_result_t {
    call(|| {
        let group = kernel.get()?.suggest_group([global_x, global_y, global_z])?;
        [x, y, z].into_iter().zip(group).try_for_each(|(out, size)| out.set(size))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelSuggestMaxCooperativeGroupCount(
    kernel: Handle<Kernel>,
    count: Out<u32>,
) -> ze_result_t {
    call(|| count.set(kernel.get()?.device().facts.cores))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelSetIndirectAccess(
    kernel: Handle<Kernel>,
    flags: ze_kernel_indirect_access_flags_t,
) -> ze_result_t {
    call(|| {
        check_flags(flags, 0b111)?;
        kernel.get().map(|kernel| kernel.indirect_access.store(flags, Relaxed))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelGetIndirectAccess(
    kernel: Handle<Kernel>,
    flags: Out<ze_kernel_indirect_access_flags_t>,
) -> ze_result_t {
    call(|| flags.set(kernel.get()?.indirect_access.load(Relaxed)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelGetProperties(
    kernel: Handle<Kernel>,
    mut properties: Structure<ze_kernel_properties_t>,
) -> ze_result_t {
    call(|| {
        let kernel = kernel.get()?;
        let (facts, largest_group) = (&kernel.entry().facts, kernel.device().limits.group);
        if let Some(mut extension) = properties.extension::<ze_kernel_max_group_size_properties_ext_t>() {
            extension.get_mut()?.maxGroupSize = largest_group;
        }
        let [x, y, z] = facts.required_group.unwrap_or_default();
        let properties = properties.get_mut()?;
        *properties = ze_kernel_properties_t {
            numKernelArgs: facts.parameters.len() as u32,
            requiredGroupSizeX: x,
            requiredGroupSizeY: y,
            requiredGroupSizeZ: z,
            requiredNumSubGroups: 0,
            requiredSubgroupSize: facts.required_sub_group,
            maxSubgroupSize: facts.sub_group,
            maxNumSubgroups: largest_group.div_ceil(facts.sub_group.max(1)),
            localMemSize: facts.local_bytes as u32,
            privateMemSize: facts.private_bytes as u32,
            spillMemSize: 0,
            uuid: ze_kernel_uuid_t::default(),
            ..*properties
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeKernelGetName(
    kernel: Handle<Kernel>,
    size: Option<&mut usize>,
    name: Array<u8>,
) -> ze_result_t {
    call(|| name.bytes(size, kernel.get()?.entry().name.as_bytes_with_nul()))
}
