/** Open MPI on this machine alone, for any user. Ranks talk over TCP, as they would between machines. */
export const MPI_ENVIRONMENT = {
  OMPI_ALLOW_RUN_AS_ROOT: "1",
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
  OMPI_MCA_pml: "ob1",
  OMPI_MCA_btl: "self,tcp",
  OMPI_MCA_btl_tcp_if_include: "lo",
  OMPI_MCA_oob_tcp_if_include: "lo",
};
