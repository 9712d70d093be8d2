use std::sync::Arc;

use crate::dispatch::Dispatcher;
use crate::files::Stage;
use crate::{Config, Ports, Session};

/// What a tool may do. The gate, the MCP annotations and scheduling all follow from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access(u8);

impl Access {
    pub const NONE: Self = Self(0);
    /// Reads the workspace, through the jail or hardened git.
    pub const READ: Self = Self(1);
    /// Changes files, undoably.
    pub const CHANGE: Self = Self(1 << 1);
    /// Runs a program or code that the model or the repository chose, or has effects that nothing can undo.
    pub const EXECUTE: Self = Self(1 << 2);
    /// Reads from the network.
    pub const FETCH: Self = Self(1 << 3);
    /// Sends a request that may change something elsewhere.
    pub const SEND: Self = Self(1 << 4);
    /// Stops or steers what the session itself started. Not read-only, and never gated.
    pub const CONTROL: Self = Self(1 << 5);

    #[must_use]
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[must_use]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether the two have anything in common.
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn is_gated(self) -> bool {
        self.intersects(Self::CHANGE.and(Self::EXECUTE).and(Self::SEND))
    }

    pub(crate) const fn is_only_files(self) -> bool {
        self.without(Self::READ.and(Self::CHANGE)).0 == 0
    }

    pub(crate) const fn writes_workspace(self) -> bool {
        self.intersects(Self::CHANGE.and(Self::EXECUTE))
    }
}

/// Everything that handles are made from. Tools never see it.
#[non_exhaustive]
pub struct Scope {
    pub config: Arc<Config>,
    /// The backends, bound to this call.
    pub ports: Arc<Ports>,
    pub session: Session,
    /// The dispatcher that runs this call, for the handles that start subagents or publish tools.
    pub dispatcher: Dispatcher,
    /// What this call passed the gate with. A handle whose tool can narrow its access must check it before acting.
    pub access: Access,
    /// Both keys of the unsafe override were given. Only the handle of the tool's one liftable guard may heed it.
    pub lift_guard: bool,
    pub(crate) stage: Arc<Stage>,
}

impl Scope {
    /// A tool that runs programs or uses the network lifts that guard, never the jail.
    pub(crate) fn lifts_jail(&self) -> bool {
        self.lift_guard && self.access.is_only_files()
    }
}

/// A capability. The handles that a tool's function takes are its declaration of what it needs.
///
/// A tuple of handles is a handle, and `()` asks for nothing. Only toolcrib implements this trait.
pub trait Handle: Sized + Send + 'static {
    #[doc(hidden)]
    const ACCESS: Access;

    /// The part of `ACCESS` that the handle uses without first showing a person what it is about to do.
    #[doc(hidden)]
    const UNASKED: Access = Self::ACCESS;

    #[doc(hidden)]
    fn grant(scope: &Scope) -> Self;
}

impl Handle for () {
    const ACCESS: Access = Access::NONE;

    fn grant(_: &Scope) {}
}

impl Handle for Arc<Config> {
    const ACCESS: Access = Access::NONE;

    fn grant(scope: &Scope) -> Self {
        scope.config.clone()
    }
}

impl Handle for Session {
    const ACCESS: Access = Access::NONE;

    fn grant(scope: &Scope) -> Self {
        scope.session.clone()
    }
}

macro_rules! tuple_handle {
    ($($part:ident)+) => {
        impl<$($part: Handle),+> Handle for ($($part,)+) {
            const ACCESS: Access = Access::NONE$(.and($part::ACCESS))+;
            const UNASKED: Access = Access::NONE$(.and($part::UNASKED))+;

            fn grant(scope: &Scope) -> Self {
                ($($part::grant(scope),)+)
            }
        }
    };
}

tuple_handle!(A B);
tuple_handle!(A B C);
tuple_handle!(A B C D);
tuple_handle!(A B C D E);
