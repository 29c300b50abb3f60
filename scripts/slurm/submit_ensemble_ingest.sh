#!/usr/bin/env bash
# Submits the load of the ensemble transcriptions, as config.sh says. Arguments, such as --wait, go to weather-mv.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/config.sh"

exec "$WEATHER_MV" ensemble --ensemble_root="$ENSEMBLE_ROOT" --dataset_root="$ENSEMBLE_PARQUET_ROOT" --overwrite \
  --runner slurm --num_shards="$ENSEMBLE_NUM_SHARDS" --slurm_logs="$SLURM_LOG_DIR" \
  ${ENSEMBLE_MAX_FILES:+"--max_files=$ENSEMBLE_MAX_FILES"} \
  ${SLURM_PARTITION:+"--slurm_partition=$SLURM_PARTITION"} \
  ${SLURM_ACCOUNT:+"--slurm_account=$SLURM_ACCOUNT"} \
  ${SLURM_QOS:+"--slurm_qos=$SLURM_QOS"} \
  --shard_cores="$EINGEST_CORES" --shard_memory="${EINGEST_MEM_MB}M" --shard_time="$EINGEST_TIME_MIN" \
  --merge_cores="$EMERGE_CORES" --merge_memory="${EMERGE_MEM_MB}M" --merge_time="$EMERGE_TIME_MIN" "$@"
