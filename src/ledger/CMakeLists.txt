target_sources(gpuhal_objects PRIVATE
  account.c
  charge.c
  device_identity.c
  device_match.c
  inheritance.c
  ledger.c
  reservations.c
)
