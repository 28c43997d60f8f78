//! Public examples for the AWS provider, run by Purlin and by a peer against the emulator `moto`.
//! They need large downloads and take minutes, so only `scripts/test-aws` runs them.

#[path = "../support/mod.rs"]
mod support;

mod example;
mod moto;
mod outline;

use example::{Example, Tool};

macro_rules! examples {
    ($($name:ident: $check:ident $module:literal $example:literal;)*) => {$(
        #[test]
        #[ignore = "run scripts/test-aws"]
        fn $name() {
            $check(Example::new($module, $example));
        }
    )*};
}

examples! {
    life_of_vpc_simple: lives_as_under_opentofu "vpc" "simple";
    life_of_s3_public_access: lives_as_under_terraform "s3-bucket" "account-public-access";
    life_of_s3_replication: lives_as_under_opentofu "s3-bucket" "s3-replication";
    life_of_dynamodb_basic: lives_as_under_opentofu "dynamodb-table" "basic";
    life_of_s3_complete: fails_as_under_opentofu "s3-bucket" "complete";
    plan_of_dynamodb_global_tables: plans_as_opentofu "dynamodb-table" "global-tables";
    plan_of_eks_auto_mode: plans_as_opentofu "eks" "eks-auto-mode";
    plan_of_iam_role: plans_as_opentofu "iam" "iam-role";
    plan_of_iam_user: plans_as_opentofu "iam" "iam-user";
    plan_of_kms_complete: plans_as_opentofu "kms" "complete";
    plan_of_rds_postgres: plans_as_opentofu "rds" "complete-postgres";
    plan_of_s3_object: plans_as_opentofu "s3-bucket" "object";
    plan_of_security_group_complete: plans_as_opentofu "security-group" "complete";
    plan_of_sns_complete: plans_as_opentofu "sns" "complete";
    plan_of_sqs_complete: plans_as_opentofu "sqs" "complete";
    plan_of_vpc_complete: plans_as_opentofu "vpc" "complete";
}

fn plans_as_opentofu(mut example: Example) {
    example.first_plans_agree(Tool::OpenTofu);
}

fn lives_as_under_opentofu(example: Example) {
    lives_as_under(Tool::OpenTofu, example);
}

fn lives_as_under_terraform(example: Example) {
    lives_as_under(Tool::Terraform, example);
}

fn lives_as_under(peer: Tool, mut example: Example) {
    example.first_plans_agree(peer);

    example.run(peer, "apply saved").succeeded();
    let peers_second = example.plan(peer);
    example.hand_over(peer, "state pull", Tool::Purlin, "state import");
    example.plan(Tool::Purlin).assert_agrees_with(&peers_second);
    example.destroy();

    example.run(Tool::Purlin, "apply -auto-approve").succeeded();
    let our_second = example.plan(Tool::Purlin);
    assert_eq!(our_second.actions(), peers_second.actions());
    example.hand_over(Tool::Purlin, "state export", peer, "state push");
    our_second.assert_agrees_with(&example.plan(peer));
    example.destroy();

    // The peer's state still names those objects, so it finds out whether they are gone.
    let left = example.plan(peer).surviving();
    assert!(
        left.iter()
            .all(|a| a.contains("random_") || a.contains("aws_default_")),
        "{left:?}"
    );
}

/// The emulator lacks something that the example needs.
fn fails_as_under_opentofu(mut example: Example) {
    example.first_plans_agree(Tool::OpenTofu);
    let made = [Tool::OpenTofu, Tool::Purlin].map(|tool| {
        example.restart_emulator();
        example.run(tool, "apply saved").exited(1);
        let list = example.run(tool, "state list").succeeded().stdout;
        let managed = list.lines().filter(|address| !address.contains("data."));
        std::collections::BTreeSet::from_iter(managed.map(str::to_owned))
    });
    assert!(
        !made[0].is_empty() && made[0].is_subset(&made[1]),
        "{made:#?}"
    );
}
