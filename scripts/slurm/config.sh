# The settings of submit_ensemble_ingest.sh. The environment overrides each of them.
# shellcheck shell=bash

: "${WEATHER_MV:=weather-mv}"
: "${ENSEMBLE_ROOT:=${ENSEMBLE_TRANSCRIPTIONS_ROOT:?set ENSEMBLE_ROOT to the folder of transcriptions}}"
: "${ENSEMBLE_PARQUET_ROOT:=${PDIR:?set PDIR or ENSEMBLE_PARQUET_ROOT}/ensemble_transcriptions_parquet}"
: "${ENSEMBLE_NUM_SHARDS:=100}"
: "${ENSEMBLE_MAX_FILES:=}"
: "${SLURM_LOG_DIR:=${PDIR:-.}/slurm_logs}"

# What is empty is left to the cluster.
: "${SLURM_PARTITION:=}" "${SLURM_ACCOUNT:=}" "${SLURM_QOS:=}"

# Each shard, and the merge.
: "${EINGEST_CORES:=1}" "${EINGEST_MEM_MB:=1000}" "${EINGEST_TIME_MIN:=30}"
: "${EMERGE_CORES:=2}" "${EMERGE_MEM_MB:=2000}" "${EMERGE_TIME_MIN:=30}"
