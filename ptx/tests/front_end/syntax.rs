//! The trees that the parser builds, and their way back to text.

use ptx::syntax::ast::*;
use ptx::syntax::visit::{self, Visitor};
use ptx::{Position, Program, Source, Span};

use crate::{GRAMMAR, instruction, kernel, module, parse};

#[test]
fn the_whole_grammar_prints_in_normal_form() {
    insta::assert_snapshot!(parse(GRAMMAR).unwrap());
}

#[test]
fn printed_text_parses_to_an_equal_tree() {
    let beyond_ptxas = module(&format!(
        "@@DWARF .byte 0x2b\n.func .attribute(.unified(1, 2)) f() {{ .target sm_90a }}\n{}",
        kernel("mov.u64 a, -9223372036854775807 - 1; ld.u8 a, [b+1<<63]; mov.u64 a, b+0;")
    ));
    for text in [GRAMMAR, &beyond_ptxas] {
        let tree = parse(text).unwrap();
        assert_eq!(parse(&tree.to_string()).unwrap(), tree);
    }
}

#[test]
fn the_index_finds_the_bodies_that_the_parser_does() {
    let program = Program::link(vec![Source::new("grammar.ptx", GRAMMAR)]).unwrap();
    program.check().unwrap();
    let indexed: Vec<_> = program.functions().filter_map(|id| program.body(id).ok()).collect();
    let body = |item| if let Item::Function(function) = item { function.body } else { None };
    let parsed: Vec<_> = parse(GRAMMAR).unwrap().items.into_iter().filter_map(body).collect();
    assert_eq!(indexed.len(), 2);
    assert_eq!(indexed, parsed);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let variants = [
        GRAMMAR.replace('\n', "\r\n").into_bytes(),
        GRAMMAR.replace("    ", "\t\x0c").into_bytes(),
        GRAMMAR.replace(", %", "/* é */,\n%").into_bytes(),
        [b"\xef\xbb\xbf", GRAMMAR.as_bytes(), b"\0\0"].concat(),
        [b"// caf\xe9\n", GRAMMAR.as_bytes(), b"// no newline"].concat(),
    ];
    for bytes in variants {
        let source = Source::from_bytes("saved.ptx", &bytes).unwrap();
        assert_eq!(ptx::syntax::parse(&source).unwrap(), parse(GRAMMAR).unwrap());
    }
}

#[test]
fn directives_need_no_space_between_them() {
    let spaced = module(".global .align 4 .v2 .b8 x[2]; .entry k(.param .u64 .ptr .global .align 8 p) {}");
    assert_eq!(parse(&spaced.replace(" .", ".")).unwrap(), parse(&spaced).unwrap());
}

#[test]
fn every_opcode_and_modifier_parses_from_its_name() {
    for &opcode in Opcode::ALL {
        assert_eq!(instruction(&format!("{opcode};")).opcode, opcode);
    }
    let modifiers = (Word::ALL.iter().copied().map(Modifier::Word))
        .chain(ScalarType::ALL.iter().copied().map(Modifier::Type))
        .chain(StateSpace::ALL.iter().copied().map(Modifier::Space))
        .chain([2, 4, 8].map(Modifier::Vector))
        .chain([None, Some(256)].map(|k| Modifier::Shape(MatrixShape { m: 16, n: 8, k })));
    for modifier in modifiers {
        assert_eq!(instruction(&format!("ld{modifier} a;")).modifiers[0].node, modifier);
    }
}

#[test]
fn operands_have_their_parts() {
    let operand = |text: &str| instruction(&format!("mov {text};")).operands.remove(0).node;
    let name = |name: &str| Spanned { node: Name::new(name), span: Span::default() };
    let address = |base: Option<&str>, offset| Address { base: base.map(name), offset, unified: false };
    assert_eq!(operand("[%r1+-4224]"), Operand::Address(address(Some("%r1"), -4224)));
    assert_eq!(operand("[a-2*4+1]"), Operand::Address(address(Some("a"), -7)));
    assert_eq!(operand("[WARP_SZ]"), Operand::Address(address(None, 32)));
    assert_eq!(operand("a[i+2]"), Operand::Element("a".into(), Box::new(address(Some("i"), 2))));
    assert_eq!(operand("_a+8"), Operand::Offset("_a".into(), 8));
    assert_eq!(operand("v.b"), Operand::Select("v".into(), Selector::Component(2)));
    assert_eq!(operand("v.b20"), Operand::Select("v".into(), Selector::Bytes([2, 0][..].into())));
    assert_eq!(operand("WARP_SZ2"), Operand::Name("WARP_SZ2".into()));
    assert_eq!(operand("1|2"), Operand::Constant(Constant::Signed(3)));
    assert!(matches!(operand("_|p"), Operand::Pair(pair) if pair[0].node == Operand::Sink));
}

#[test]
fn spans_cover_their_text_and_no_space() {
    let source =
        Source::new("spans.ptx", module(&kernel("/* é */ @!p ld.global.u32 a /* to */ , [b + 4] ;")));
    let program = Program::link(vec![source.clone()]).unwrap();
    let body = program.body(program.kernel("k").unwrap()).unwrap();
    let Statement::Instruction(load) = &body.statements[0] else { panic!("{body}") };
    let spans = [load.span, load.modifiers[0].span, load.operands[0].span, load.operands[1].span];
    assert_eq!(spans.map(|span| source.slice(span)), ["ld.global.u32", ".global", "a", "[b + 4]"]);
    assert_eq!(source.position(load.span), Position { line: 5, column: 13 });
}

#[test]
fn the_visitor_sees_every_use_in_order() {
    struct Uses(String);
    impl Visitor<'_> for Uses {
        fn visit_use(&mut self, name: &str, _: Span) {
            self.0 += name;
        }
    }
    let body =
        "@b tex {c, _}|d, [e, {f.x}], !g; { call (h), i, (j+1, -k); } ld l[m], [n]; x: .calltargets o;";
    let tree = parse(&module(&format!(".global .u64 x[1] = {{generic(a)}}; {} .alias p, q;", kernel(body))));
    let mut uses = Uses(String::new());
    visit::walk_module(&mut uses, &tree.unwrap());
    assert_eq!(uses.0, "abcdefghijklmnopq");
}
