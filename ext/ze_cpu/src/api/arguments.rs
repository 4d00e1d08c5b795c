//! The kinds of pointer that Level Zero's functions take.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::{ptr, slice};

use level_zero_sys::*;

use crate::device::{Device, MAX_UNITS};
use crate::error::{Error, Result, ensure, error};

fn null_pointer() -> Error {
    error!(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a required pointer is null")
}

fn null_handle() -> Error {
    error!(ZE_RESULT_ERROR_INVALID_NULL_HANDLE, "a required handle is null")
}

pub fn required<T>(pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(null_pointer)
}

/// The handle of one of the device's [units](Device::units), which points to its number. The first is also
/// the driver's.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct DeviceHandle(Option<&'static usize>);

impl DeviceHandle {
    pub fn new(unit: Option<usize>) -> Self {
        static UNITS: [usize; MAX_UNITS] = [0, 1, 2, 3, 4, 5, 6, 7];
        Self(unit.map(|unit| &UNITS[unit]))
    }

    pub fn unit(self) -> Result<usize> {
        self.0.copied().ok_or_else(null_handle)
    }

    pub fn get(self) -> Result<&'static Device> {
        self.unit().and_then(|_| Device::get())
    }
}

/// The application's reference to an object.
#[repr(transparent)]
pub struct Handle<T>(*const T);

impl<T> Handle<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn get(&self) -> Result<ManuallyDrop<Arc<T>>> {
        // SAFETY: a handle comes from `Arc::into_raw`, and is not used once it has been destroyed.
        (!self.is_null()).then(|| ManuallyDrop::new(unsafe { Arc::from_raw(self.0) })).ok_or_else(null_handle)
    }

    pub fn share(&self) -> Result<Arc<T>> {
        self.get().map(|object| Arc::clone(&object))
    }

    /// Gives up the reference, if `retire` agrees.
    pub fn destroy(self, retire: impl FnOnce(&T) -> Result) -> Result {
        let object = self.get()?;
        retire(&object).map(|()| drop(ManuallyDrop::into_inner(object)))
    }

    /// Destroys an object that nothing else may refer to. `user` says what could.
    pub fn destroy_unused(self, user: &str) -> Result {
        ensure!(
            Arc::strong_count(&*self.get()?) == 1,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "{user} still uses it"
        );
        self.destroy(|_| Ok(()))
    }
}

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Computes and stores the result, unless there is nowhere to put it.
    pub fn fill(self, make: impl FnOnce() -> Result<T>) -> Result {
        required((!self.0.is_null()).then_some(()))?;
        make().map(|value| self.offer(value))
    }

    pub fn set(self, value: T) -> Result {
        self.fill(|| Ok(value))
    }

    /// Stores a result that the caller need not ask for.
    pub fn offer(self, value: T) {
        if !self.0.is_null() {
            // SAFETY: the caller has room for a `T` there.
            unsafe { self.0.write(value) };
        }
    }
}

impl<T> Out<Handle<T>> {
    pub fn create<O: Into<Arc<T>>>(self, make: impl FnOnce() -> Result<O>) -> Result {
        self.fill(|| Ok(Handle(Arc::into_raw(make()?.into()))))
    }

    pub fn offer_new(self, object: T) {
        if !self.0.is_null() {
            self.offer(Handle(Arc::into_raw(Arc::new(object))));
        }
    }
}

/// An array that the caller passes along with its length.
#[repr(transparent)]
pub struct Array<T>(*mut T);

impl<T> Array<T> {
    /// # Safety
    /// `length` must be the one that the caller passed for this array.
    pub unsafe fn items(&self, length: usize) -> Option<&[T]> {
        // SAFETY: the caller has `length` items there.
        (!self.0.is_null()).then(|| unsafe { slice::from_raw_parts(self.0, length) })
    }

    /// Level Zero's way of returning a list: `count` is the array's capacity, or zero to ask for the
    /// length, and becomes the number of items.
    pub fn list(self, count: Option<&mut u32>, items: impl ExactSizeIterator<Item = T>) -> Result {
        let count = required(count)?;
        let (capacity, length) = (*count as usize, items.len());
        *count = if capacity == 0 { length } else { length.min(capacity) } as u32;
        if !self.0.is_null() {
            // SAFETY: the caller has room for `capacity` items.
            items
                .take(capacity)
                .enumerate()
                .for_each(|(index, item)| unsafe { self.0.add(index).write(item) });
        }
        Ok(())
    }
}

impl Array<u8> {
    /// The same for bytes, which are returned whole or not at all.
    pub fn bytes(self, size: Option<&mut usize>, bytes: &[u8]) -> Result {
        let size = required(size)?;
        if !self.0.is_null() && *size != 0 {
            ensure!(
                *size >= bytes.len(),
                ZE_RESULT_ERROR_INVALID_SIZE,
                "the buffer needs {} bytes",
                bytes.len()
            );
            // SAFETY: the caller has room for `size` bytes.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.0, bytes.len()) };
        }
        *size = bytes.len();
        Ok(())
    }
}

/// # Safety
/// `text` must be null, or a C string that lasts for the call.
pub unsafe fn c_string<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller vouches for it.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// A structure that begins with its type and a pointer to its extensions.
///
/// # Safety
/// It must begin like [`ze_base_properties_t`], and `TYPES` must name no other structure.
pub unsafe trait Tagged {
    const TYPES: &[ze_structure_type_t];
}

/// A descriptor to read, or properties to fill in.
#[repr(transparent)]
pub struct Structure<T>(*mut T);

impl<T: Tagged> Structure<T> {
    pub fn get(&self) -> Result<&T> {
        // SAFETY: the caller passes such a structure.
        self.check().map(|()| unsafe { &*self.0 })
    }

    pub fn get_mut(&mut self) -> Result<&mut T> {
        // SAFETY: the caller passes such a structure, for us to write.
        self.check().map(|()| unsafe { &mut *self.0 })
    }

    /// The extension of type `E`, if the caller chained one.
    pub fn extension<E: Tagged>(&self) -> Option<Structure<E>> {
        let mut next = self.header()?.pNext;
        loop {
            let candidate = Structure::<E>(next.cast());
            let header = candidate.header()?;
            if E::TYPES.contains(&header.stype) {
                return Some(candidate);
            }
            next = header.pNext;
        }
    }

    /// The list of one that some queries return; see [`Array::list`].
    pub fn list_one(mut self, count: Option<&mut u32>, fill: impl FnOnce(&mut T)) -> Result {
        let capacity = std::mem::replace(required(count)?, 1);
        if capacity > 0 && !self.0.is_null() { self.get_mut().map(fill) } else { Ok(()) }
    }

    fn header(&self) -> Option<ze_base_properties_t> {
        // SAFETY: every structure in a chain begins with this header.
        unsafe { self.0.cast::<ze_base_properties_t>().as_ref() }.copied()
    }

    fn check(&self) -> Result {
        let found = required(self.header())?.stype;
        ensure!(
            T::TYPES.contains(&found),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "a structure's stype is {:#x}, not {:#x}",
            found.0,
            T::TYPES[0].0
        );
        Ok(())
    }
}

macro_rules! tagged {
    ($($structure:ty: $($name:ident),+;)*) => {$(
        // SAFETY: the specification pairs these.
        unsafe impl Tagged for $structure {
            const TYPES: &[ze_structure_type_t] = &[$(ze_structure_type_t::$name),+];
        }
    )*};
}

tagged! {
    ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC;
    ze_command_queue_group_properties_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
    ze_context_desc_t: ZE_STRUCTURE_TYPE_CONTEXT_DESC;
    ze_device_cache_properties_t: ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES;
    ze_device_compute_properties_t: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES;
    ze_device_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC;
    ze_device_memory_access_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES;
    ze_device_memory_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES;
    ze_device_module_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES;
    ze_device_p2p_properties_t: ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES;
    ze_device_properties_t: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    ze_driver_properties_t: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES;
    ze_event_desc_t: ZE_STRUCTURE_TYPE_EVENT_DESC;
    ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC;
    ze_external_memmap_sysmem_ext_desc_t: ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC;
    ze_float_atomic_ext_properties_t: ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES;
    ze_host_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC;
    ze_kernel_desc_t: ZE_STRUCTURE_TYPE_KERNEL_DESC;
    ze_kernel_max_group_size_properties_ext_t: ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES;
    ze_kernel_properties_t: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES;
    ze_memory_allocation_properties_t: ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES;
    ze_module_desc_t: ZE_STRUCTURE_TYPE_MODULE_DESC;
    ze_physical_mem_desc_t: ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC;
    ze_relaxed_allocation_limits_exp_desc_t: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC;
}
