//! Builds seccomp filters: lists of rules, compiled to classic BPF.
//!
//! ```text
//! let mut filter = Filter::new();
//! filter.add(&[Call::Bpf], Action::Fail(Errno::PERM));
//! filter.add_if(Call::Openat, Argument::at(2).has_any(O_WRONLY | O_RDWR), Action::Notify);
//! ```
//!
//! The first rule that matches decides, and a call that none matches is allowed. No crate is used, because those that
//! need no C library can't notify a listener.

use rustix::io::Errno;

use super::abi::{ARCHITECTURE, Call, LAST_KNOWN_CALL};

// The instructions that are used, from `linux/bpf_common.h`.
const LOAD: u16 = 0x20;
const AND: u16 = 0x54;
const JUMP_IF_EQUAL: u16 = 0x15;
const JUMP_IF_GREATER: u16 = 0x25;
const RETURN: u16 = 0x06;

// What a filter returns, and where it finds the fields of `struct seccomp_data`, from `linux/seccomp.h`.
const ALLOW: u32 = 0x7FFF_0000;
const NOTIFY: u32 = 0x7FC0_0000;
const FAIL: u32 = 0x0005_0000;
const NUMBER_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Fail(Errno),
    /// Stop the call until the listener answers. Once the listener is closed, the call fails with `ENOSYS`.
    Notify,
}

/// The low 32 bits of one of a call's arguments.
#[derive(Clone, Copy)]
pub struct Argument {
    index: u32,
    mask: u32,
}

/// A condition on an [`Argument`].
#[derive(Clone)]
pub struct Test {
    argument: Argument,
    values: Vec<u32>,
    is_negated: bool,
}

impl Argument {
    pub fn at(index: u32) -> Self {
        Self { index, mask: u32::MAX }
    }

    /// Only these bits of it.
    pub fn masked(self, mask: u32) -> Self {
        Self { mask, ..self }
    }

    pub fn is_one_of(self, values: &[u32]) -> Test {
        Test { argument: self, values: values.to_vec(), is_negated: false }
    }

    pub fn is_none_of(self, values: &[u32]) -> Test {
        Test { is_negated: true, ..self.is_one_of(values) }
    }

    pub fn has_any(self, bits: u32) -> Test {
        self.masked(bits).is_none_of(&[0])
    }
}

impl Test {
    /// Instructions that go on with the next if the test passes, and skip `on_failure` more if not.
    fn compile(&self, on_failure: usize) -> Vec<Instruction> {
        let Argument { index, mask } = self.argument;
        let mut instructions = vec![statement(LOAD, ARGUMENTS_OFFSET + 8 * index), statement(AND, mask)];
        for (position, value) in self.values.iter().enumerate() {
            let remaining = self.values.len() - 1 - position;
            instructions.push(if self.is_negated {
                jump(JUMP_IF_EQUAL, *value, remaining + on_failure, 0)
            } else {
                jump(JUMP_IF_EQUAL, *value, remaining, if remaining == 0 { on_failure } else { 0 })
            });
        }
        instructions
    }
}

/// The kernel's `struct sock_filter`. A jump counts the instructions that it skips.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Instruction {
    code: u16,
    if_true: u8,
    if_false: u8,
    value: u32,
}

fn statement(code: u16, value: u32) -> Instruction {
    Instruction { code, if_true: 0, if_false: 0, value }
}

fn jump(code: u16, value: u32, if_true: usize, if_false: usize) -> Instruction {
    Instruction { code, if_true: if_true as u8, if_false: if_false as u8, value }
}

fn decide(action: Action) -> Instruction {
    match action {
        Action::Fail(errno) => statement(RETURN, FAIL | errno.raw_os_error().unsigned_abs()),
        Action::Notify => statement(RETURN, NOTIFY),
    }
}

#[derive(Clone)]
pub struct Filter {
    /// Each rule finds the call's number in the accumulator, and leaves it there for the next.
    rules: Vec<Instruction>,
}

impl Default for Filter {
    fn default() -> Self {
        Self::new()
    }
}

impl Filter {
    /// A filter that fails only what no rule could name: the calls of other architectures, whose numbers differ, and
    /// calls newer than this code. They fail as on an older kernel, so programs fall back to calls that are known.
    pub fn new() -> Self {
        let missing = decide(Action::Fail(Errno::NOSYS));
        let rules = vec![
            statement(LOAD, ARCHITECTURE_OFFSET),
            jump(JUMP_IF_EQUAL, ARCHITECTURE, 1, 0),
            missing,
            statement(LOAD, NUMBER_OFFSET),
            jump(JUMP_IF_GREATER, LAST_KNOWN_CALL, 0, 1),
            missing,
        ];
        Self { rules }
    }

    /// Adds a rule for each of `calls` that this architecture has.
    pub fn add(&mut self, calls: &[Call], action: Action) {
        for number in calls.iter().filter_map(|call| call.number()) {
            self.rules.extend([jump(JUMP_IF_EQUAL, number, 0, 1), decide(action)]);
        }
    }

    /// Adds a rule that holds only when the call's argument passes `test`.
    pub fn add_if(&mut self, call: Call, test: Test, action: Action) {
        self.add_if_all(call, &[test], action);
    }

    /// Adds a rule that holds only when the call's arguments pass all of `tests`.
    pub fn add_if_all(&mut self, call: Call, tests: &[Test], action: Action) {
        let Some(number) = call.number() else { return };

        // It is built backwards, since a test that fails must know how much to skip.
        let mut body = vec![decide(action)];
        for test in tests.iter().rev() {
            body = [test.compile(body.len()), body].concat();
        }
        body.push(statement(LOAD, NUMBER_OFFSET));

        self.rules.push(jump(JUMP_IF_EQUAL, number, 0, body.len()));
        self.rules.extend(body);
    }

    /// The program as the kernel takes it, for another program to install.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for Instruction { code, if_true, if_false, value } in self.program() {
            bytes.extend(code.to_ne_bytes());
            bytes.extend([if_true, if_false]);
            bytes.extend(value.to_ne_bytes());
        }
        bytes
    }

    /// What the filter would do with a call, or `None` if it would allow it.
    pub fn simulate(&self, call: Call, arguments: &[u32]) -> Option<Action> {
        self.run(ARCHITECTURE, call.number()?, arguments)
    }

    fn run(&self, architecture: u32, number: u32, arguments: &[u32]) -> Option<Action> {
        let load = |offset| match offset {
            NUMBER_OFFSET => number,
            ARCHITECTURE_OFFSET => architecture,
            _ => arguments.get((offset - ARGUMENTS_OFFSET) as usize / 8).copied().unwrap_or(0),
        };

        let mut next = 0;
        let mut accumulator = 0;
        while let Some(&Instruction { code, if_true, if_false, value }) = self.rules.get(next) {
            next += 1;
            match code {
                LOAD => accumulator = load(value),
                AND => accumulator &= value,
                JUMP_IF_EQUAL => next += usize::from(if accumulator == value { if_true } else { if_false }),
                JUMP_IF_GREATER => next += usize::from(if accumulator > value { if_true } else { if_false }),
                _ if value == NOTIFY => return Some(Action::Notify),
                _ => return Some(Action::Fail(Errno::from_raw_os_error((value & !FAIL) as i32))),
            }
        }
        None
    }

    pub(super) fn program(&self) -> Vec<Instruction> {
        [&self.rules[..], &[statement(RETURN, ALLOW)]].concat()
    }
}

#[allow(dead_code, reason = "only Linux installs a filter")]
impl Filter {
    pub(super) fn needs_listener(&self) -> bool {
        self.rules.iter().any(Instruction::notifies)
    }
}

impl Instruction {
    fn notifies(&self) -> bool {
        self.code == RETURN && self.value == NOTIFY
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn newer_calls_and_other_architectures_look_missing() {
        const I386: u32 = 0x4000_0003;
        const X32_BIT: u32 = 0x4000_0000;

        let missing = Some(Action::Fail(Errno::NOSYS));
        assert_eq!(Filter::new().run(ARCHITECTURE, 0, &[]), None);
        assert_eq!(Filter::new().run(ARCHITECTURE, LAST_KNOWN_CALL + 1, &[]), missing);
        assert_eq!(Filter::new().run(ARCHITECTURE, X32_BIT | 2, &[]), missing);
        assert_eq!(Filter::new().run(I386, 5, &[]), missing);
    }

    #[test]
    fn a_rule_with_two_tests_needs_both_and_leaves_later_rules_working() {
        let refusal = Action::Fail(Errno::PERM);
        let mut filter = Filter::new();
        filter.add_if_all(
            Call::Prctl,
            &[Argument::at(0).is_one_of(&[3, 4]), Argument::at(1).is_none_of(&[1, 2])],
            refusal,
        );
        filter.add_if(Call::Prctl, Argument::at(2).has_any(0b110), Action::Notify);

        assert_eq!(filter.simulate(Call::Prctl, &[3, 0]), Some(refusal));
        assert_eq!(filter.simulate(Call::Prctl, &[4, 7]), Some(refusal));
        assert_eq!(filter.simulate(Call::Prctl, &[4, 2]), None);
        assert_eq!(filter.simulate(Call::Prctl, &[5, 0, 1]), None);
        assert_eq!(filter.simulate(Call::Prctl, &[4, 1, 4]), Some(Action::Notify));
    }
}
