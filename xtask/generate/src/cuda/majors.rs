//! Serves CUDA 12's and CUDA 13's runtime API from one list of functions.
//!
//! Most of CUDA 13's symbols are functions of CUDA 12, at times under another name. The others join the list.
//! A linker script for each library says which function stands behind each symbol.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;
use bindgen::CodegenConfig;

use super::Headers;
use super::functions::{self, Function, Name};

/// Types that have another layout in CUDA 13. All but the first have only grown at the end, so CUDA 12's
/// functions can still read them.
const CHANGED_TYPES: [&str; 4] =
    ["cudaDeviceProp", "cudaPointerAttributes", "cudaResourceDesc", "cudaResourceViewDesc"];

/// Functions that keep their signature, but write one of those types or depend on the version.
const CHANGED_FUNCTIONS: [&str; 8] = [
    "cudaChooseDevice",
    "cudaGetDeviceProperties",
    "cudaGetDriverEntryPoint",
    "cudaGetSurfaceObjectResourceDesc",
    "cudaGetTextureObjectResourceDesc",
    "cudaGetTextureObjectResourceViewDesc",
    "cudaPointerGetAttributes",
    "cudaRuntimeGetVersion",
];

pub fn generate(older: &Headers, newer: &Headers) -> Result<()> {
    let (old_items, new_items) = (older.items()?, newer.items()?);
    let mut own_types = &type_names(&new_items) - &type_names(&old_items);
    own_types.extend(CHANGED_TYPES.map(String::from));
    write_types(newer, &own_types)?;

    let old = functions::declared(&old_items);
    let (mut all, mut symbols) = (old.clone(), Vec::new());
    for function in functions::declared(&new_items) {
        let behind = counterpart(&function, &old).map(|old| old.name.clone()).unwrap_or_else(|| {
            let own = own_function(&function, &old, &own_types);
            all.push_mut(own).name.clone()
        });
        symbols.push((function.name, behind));
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));

    older.write("functions.rs", &functions::list(older.api, &all, &old_items)?)?;
    write_script(
        "libcudart.so.12",
        &old.iter().map(|f| (f.name.clone(), f.name.clone())).collect::<Vec<_>>(),
    )?;
    write_script("libcudart.so.13", &symbols)
}

fn type_names(items: &[syn::Item]) -> BTreeSet<String> {
    let name = |item: &syn::Item| match item {
        syn::Item::Struct(syn::ItemStruct { ident, .. })
        | syn::Item::Union(syn::ItemUnion { ident, .. })
        | syn::Item::Type(syn::ItemType { ident, .. }) => Some(ident.to_string()),
        // The typedef of an enum is `pub use self::Enum as Name`.
        syn::Item::Use(syn::ItemUse { tree: syn::UseTree::Path(path), .. }) => match &*path.tree {
            syn::UseTree::Rename(alias) => Some(alias.rename.to_string()),
            _ => None,
        },
        _ => None,
    };
    // bindgen names anonymous types after the type around them, and they come with that one.
    items.iter().filter_map(name).filter(|name| !name.contains("__bindgen")).collect()
}

fn write_types(newer: &Headers, names: &BTreeSet<String>) -> Result<()> {
    let types = names
        .iter()
        .fold(newer.builder(), |builder, name| builder.allowlist_type(name))
        .allowlist_var("CUDART_VERSION")
        .allowlist_recursively(false)
        .with_codegen_config(CodegenConfig::TYPES | CodegenConfig::VARS)
        .generate()?;
    newer.write("v13.rs", &format!("use super::types::*;\n\n{types}"))
}

/// The version of `function` among `old` that has its parameters, preferably under the same name.
fn counterpart<'a>(function: &Function, old: &'a [Function]) -> Option<&'a Function> {
    let name = Name::new(&function.name);
    let is_alike = |other: &&Function| {
        let Name { base, per_thread, .. } = Name::new(&other.name);
        (base, per_thread) == (name.base, name.per_thread) && other.types().eq(function.types())
    };
    let alike = old.iter().filter(is_alike).max_by_key(|other| other.name == function.name);
    alike.filter(|_| !CHANGED_FUNCTIONS.contains(&name.base))
}

/// `function` with CUDA 13's types, and with `_v13` in its name if CUDA 12 has a function of that name.
fn own_function(function: &Function, old: &[Function], own_types: &BTreeSet<String>) -> Function {
    let mut own = function.clone();
    if old.iter().any(|other| other.name == function.name) {
        let plain = Name::new(&function.name).plain;
        own.name.insert_str(plain.len(), "_v13");
    }
    for (_, ty) in &mut own.parameters {
        let start = ty.rfind(' ').map_or(0, |space| space + 1);
        if own_types.contains(&ty[start..]) {
            ty.insert_str(start, "v13::");
        }
    }
    own
}

/// `symbols` pairs each exported name with the function behind it.
fn write_script(soname: &str, symbols: &[(String, String)]) -> Result<()> {
    let mut script = format!("/* {} */\n\n", crate::NOTICE);
    for (symbol, function) in symbols.iter().filter(|(symbol, function)| symbol != function) {
        writeln!(script, "{symbol} = {function};")?;
    }
    writeln!(script, "VERSION {{ {soname} {{ global:")?;
    for (symbol, _) in symbols {
        writeln!(script, "    {symbol};")?;
    }
    writeln!(script, "local: *; }}; }}")?;
    crate::write_as_is(&format!("ext/cudart/exports/{soname}.ld"), &script)
}
