"""Where AWS's behaviour is not known, the sandbox offers both readings. The manual lists them as assumptions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AwsBehaviour:
    # CloudFormation
    reverse_update_after_new_id: bool = False
    rollback_resolves_anew: bool = True
    rollback_calls_unreached: bool = False
    retry_reuses_request_id: bool = False
    retry_signs_url_anew: bool = True
    timeout_among_properties: bool = True
    new_id_counts_as_replacement: bool = False
    cluster_rollback_fails: bool = True
    failed_resource_rolls_back: bool = True
    rollback_moves_last_updated: bool = False
    stack_reads_lag_for: float = 0
    stack_events_lag_for: float = 0
    attributes_go_back: bool = True
    removed_resource_is_shown: bool = True
    rollback_obeys_deletion_policy: bool = False
    # Batch
    fresh_revision_hidden_for: float = 0
    native_delete_goes_by_name: bool = False
    native_retag_registers: bool = False
    # EKS
    native_compares_templates: bool = True
    native_resends_all_versions: bool = True
    native_resends_desired_size: bool = True
    native_resends_sizes_with_labels: bool = False
    omitted_version_is_the_clusters: bool = True
    release_can_go_back: bool = True
    minor_can_go_back: bool = True
    tokens_replay: bool = True
    status_lags_for: float = 0
    degraded_blocks_updates: bool = False
    asg_uses_mixed_instances: bool = True
    own_values_replace_nodes: bool = True
    failed_roll_resets_asg: bool = False
    unjoined_nodes_degrade_group: bool = True
    list_updates_needs_cluster_arn: bool = True

    # CloudWatch
    takes_log_alarm_type: bool = True
