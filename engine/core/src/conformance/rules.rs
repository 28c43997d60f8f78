//! The rules: what each promises, and which others it stands on.

macro_rules! rules {
    ($($rule:ident $name:literal [$($need:ident),*] $promise:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Rule {
            $($rule,)*
        }

        impl Rule {
            /// Stable, like the code of an error.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$rule => $name,)*
                }
            }

            pub fn promise(self) -> &'static str {
                match self {
                    $(Self::$rule => $promise,)*
                }
            }

            /// If one of these fails, this one would only fail for the same reason.
            pub(super) fn needs(self) -> &'static [Self] {
                match self {
                    $(Self::$rule => &[$(Self::$need),*],)*
                }
            }
        }
    };
}

rules! {
    Starts "starts" []
        "The provider greets the engine, listens on its socket and describes itself.";
    Schema "schema" []
        "Each type is described, bears the provider's name, and names only fields that it has.";
    Exits "exits" []
        "The provider exits when its standard input closes.";
    Invoke "invoke" []
        "A data source or task succeeds, with an output that fits its schema.";
    Replies "replies" []
        "Every reply is well formed and fits the schema.";
    ValidateUnknowns "validate_unknowns" []
        "Validate accepts inputs that are not known yet.";
    Create "create" []
        "Read finds nothing where nothing was made, and Reconcile then makes the object.";
    Delete "delete" [Create]
        "Delete succeeds, and Read then finds the object absent.";
    RepeatedDelete "repeated_delete" [Delete]
        "Deleting an absent object succeeds.";
    ReadAfterWrite "read_after_write" [Delete]
        "Read finds a new object owned, with the attributes that Reconcile returned.";
    EmptyPlan "empty_plan" [ReadAfterWrite]
        "Unchanged inputs need no change.";
    Search "search" [ReadAfterWrite]
        "With no state, Read finds the object by its inputs and instance id, or cannot tell.";
    Locator "locator" [ReadAfterWrite]
        "With no state, Read finds the object by its locator.";
    RepeatedReconcile "repeated_reconcile" [ReadAfterWrite]
        "Repeating Reconcile succeeds, and makes no second object.";
    ReconcileMissing "reconcile_missing" [ReadAfterWrite]
        "Reconcile makes an object again that has vanished.";
    Ownership "ownership" [Search, Locator]
        "Another stack, stage or address is never told that it owns the object.";
    Adoption "adoption" [Ownership]
        "Reconcile marks an object that it is handed as its new owner's.";
    FormerOwner "former_owner" [Adoption]
        "Delete succeeds, and leaves alone an object that another has adopted.";
    Update "update" [EmptyPlan]
        "The update sample is planned as an update, and Reconcile carries it out.";
    StableAttributes "stable_attributes" [Update]
        "An update changes neither a stable attribute nor the import id.";
    PlannedAttributes "planned_attributes" [Update]
        "Reconcile returns each value that Diff planned.";
    PhysicalId "physical_id" [ReadAfterWrite]
        "One object has one physical id, which no other object has.";
    Replace "replace" [EmptyPlan, PhysicalId]
        "The replace sample is planned as a replacement, and outlives the old object.";
    DiffUnknowns "diff_unknowns" [Replace]
        "An unknown input gives an update, marked as one that may replace if the input can.";
    Precreate "precreate" [Ownership, RepeatedReconcile]
        "Precreate can be repeated, refuses another's object, and is completed by Reconcile.";
    WriteOnly "write_only" [Update]
        "A write-only value never comes back.";
    Instances "instances" [RepeatedReconcile]
        "Stopping one provider instance leaves the others working.";
    Recovery "recovery" [Search, RepeatedReconcile, RepeatedDelete, Update]
        "After a kill, repeating the call finishes the change, with no second object.";
    Upgrade "upgrade" [EmptyPlan]
        "An object of the previous release needs no change under this one.";
}

impl Rule {
    /// Each comes after those that it needs.
    pub(super) const FOR_SAMPLES: &[Self] = &[
        Self::ValidateUnknowns,
        Self::Create,
        Self::Delete,
        Self::RepeatedDelete,
        Self::ReadAfterWrite,
        Self::EmptyPlan,
        Self::Search,
        Self::Locator,
        Self::RepeatedReconcile,
        Self::ReconcileMissing,
        Self::Ownership,
        Self::Adoption,
        Self::FormerOwner,
        Self::Update,
        Self::StableAttributes,
        Self::PlannedAttributes,
        Self::PhysicalId,
        Self::Replace,
        Self::DiffUnknowns,
        Self::Precreate,
        Self::WriteOnly,
        Self::Instances,
        Self::Recovery,
        Self::Upgrade,
    ];
}
